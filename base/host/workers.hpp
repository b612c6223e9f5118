// SystemC runs one simulation in a process at a time, so studies that need many spread them over worker processes.
#pragma once

#include <vector>

#include "base/interrupt.hpp"
#include "base/json.hpp"
#include "base/quantities.hpp"

namespace cubesim {

struct Workers {
    int count = 0;  ///< 0 uses every processor; 1 works in this process
    Progress progress;

    /// work(0) to work(tasks - 1). The workers are forks of this process and never outlive the call or the process.
    /// An exception in one becomes a ProgramError here.
    std::vector<Json> map(Count tasks, const std::function<Json(Count)>& work) const;
};

/// The same workers, whose progress from 0 to 1 is reported as going from `first` to `last`.
Workers for_part_of_progress(const Workers& workers, double first, double last);

// Typed results between processes. A type takes part through NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE.

template <class Result>
Json pack(const Result& result) {
    return Json(nlohmann::json(result));
}

template <class Result>
Result unpack(const Json& packed) {
    return nlohmann::json(packed).get<Result>();
}

/// Workers::map(), for work that gives such a type.
template <class Item, class Work>
auto map_packed(const Workers& workers, const std::vector<Item>& items, const Work& work) {
    std::vector<decltype(work(items.front()))> results;
    for (const Json& packed : workers.map(std::ssize(items), [&](Count index) { return pack(work(items[index])); }))
        results.push_back(unpack<typename decltype(results)::value_type>(packed));
    return results;
}

}  // namespace cubesim
