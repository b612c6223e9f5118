// What L2 holds. A kernel always reads a piece of a tensor by the same transfer, so transfers stand in for lines.
#pragma once

#include <list>
#include <unordered_map>

#include "model/isa/instruction.hpp"

namespace cubesim {

class L2Cache {
public:
    struct Entry {
        std::uint64_t key = 0;
        Bytes bytes = 0;
        bool dirty = false;
        Cycles arrives = 0;     ///< a piece on its way from DRAM is fetched only once
        Cycles held_until = 0;  ///< by its last reader
    };

    /// `preloaded` bytes start out in the cache, older than anything else.
    L2Cache(Bytes capacity, Bytes preloaded) : capacity_(capacity), preloaded_(preloaded), used_(preloaded) {}

    /// Makes the entry the most recently used. Null on a miss.
    Entry* find(const Address& start);

    /// The first read of preloaded bytes, if they are still there; add() then keeps them.
    bool claim_preloaded(Bytes bytes);

    Entry& add(const Address& start, Bytes bytes);
    void add_written(Bytes bytes);

    /// Drops the least recently used until the rest fits. Returns how many bytes have to be written back.
    Bytes evict();

private:
    Bytes capacity_;
    Bytes preloaded_;
    Bytes used_;
    std::list<Entry> by_age_;  ///< oldest first
    std::unordered_map<std::uint64_t, std::list<Entry>::iterator> by_key_;
};

}  // namespace cubesim
