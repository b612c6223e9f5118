#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace cubesim {

/// A few named items, in the order in which they were first set. A name that was never set reads as `Item{}`.
template <class Item>
class ByName {
public:
    using Entry = std::pair<std::string, Item>;

    ByName() = default;
    ByName(std::initializer_list<std::pair<std::string_view, Item>> entries) {
        for (const auto& [name, item] : entries) set(name, item);
    }

    const Item& operator[](std::string_view name) const {
        static const Item absent{};
        const auto found = std::ranges::find(entries_, name, &Entry::first);
        return found == entries_.end() ? absent : found->second;
    }
    bool contains(std::string_view name) const { return std::ranges::count(entries_, name, &Entry::first) > 0; }

    void set(std::string_view name, Item item) {
        const auto found = std::ranges::find(entries_, name, &Entry::first);
        if (found == entries_.end()) {
            entries_.emplace_back(name, std::move(item));
        } else {
            found->second = std::move(item);
        }
    }
    void erase(std::string_view name) {
        std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
    }

    auto begin() const { return entries_.begin(); }
    auto end() const { return entries_.end(); }
    bool empty() const { return entries_.empty(); }

    auto operator<=>(const ByName&) const = default;

private:
    std::vector<Entry> entries_;
};

}  // namespace cubesim
