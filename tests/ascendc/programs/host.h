// The host's side of the test programs. A test gives the name of a case and some numbers, and tensors as NAME.bin.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "acl/acl.h"

inline void Check(int status) {
    if (status != 0) std::exit(1);
}

class Case {
public:
    Case(int count, char** words) : count_(count), words_(words) {
        Check(aclInit(nullptr));
        Check(aclrtSetDevice(0));
        Check(aclrtCreateStream(&stream));
    }

    bool Is(const char* name) const { return std::strcmp(words_[1], name) == 0; }
    uint32_t Number(int index) const { return index + 2 < count_ ? std::atoi(words_[index + 2]) : 0; }

    uint8_t* Allocate(size_t bytes) const {
        void* memory = nullptr;
        Check(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
        return static_cast<uint8_t*>(memory);
    }
    uint8_t* Upload(const void* data, size_t bytes) const {
        uint8_t* memory = Allocate(bytes);
        Check(aclrtMemcpy(memory, bytes, data, bytes, ACL_MEMCPY_HOST_TO_DEVICE));
        return memory;
    }
    uint8_t* Load(const char* path) const {
        FILE* file = std::fopen(path, "rb");
        const size_t bytes = std::fread(buffer_, 1, sizeof(buffer_), file);
        std::fclose(file);
        return Upload(buffer_, bytes);
    }
    void Save(const char* path, const uint8_t* memory, size_t bytes) const {
        Check(aclrtSynchronizeStream(stream));
        Check(aclrtMemcpy(buffer_, sizeof(buffer_), memory, bytes, ACL_MEMCPY_DEVICE_TO_HOST));
        FILE* file = std::fopen(path, "wb");
        std::fwrite(buffer_, 1, bytes, file);
        std::fclose(file);
    }

    aclrtStream stream = nullptr;

private:
    static inline char buffer_[1 << 20];
    int count_;
    char** words_;
};
