#pragma once

#include "model/text/listing.hpp"
