#include "studies/run.hpp"
