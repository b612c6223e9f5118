#pragma once

#include "model/isa/checked_program.hpp"
