// Typed results between processes. A type takes part through NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE.
#pragma once

#include "base/host/workers.hpp"

namespace cubesim {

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
