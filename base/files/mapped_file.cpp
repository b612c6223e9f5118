#include "base/files/mapped_file.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>

namespace cubesim {

Bytes length_of_file(const std::filesystem::path& file) {
    std::error_code error;
    const auto length = std::filesystem::file_size(file, error);
    if (error || length == 0) throw InputError("{}: {}", file.string(), error ? error.message() : "it is empty");
    return static_cast<Bytes>(length);
}

Tensor map_file_range(const std::filesystem::path& file, Bytes offset, Bytes size) {
    namespace ipc = boost::interprocess;
    // Reading a mapping past the end of its file raises a signal.
    if (offset + size > length_of_file(file)) throw InputError("{}: it is cut short", file.string());
    if (size == 0) return {{0}};
    try {
        const auto region = std::make_shared<ipc::mapped_region>(ipc::file_mapping(file.c_str(), ipc::read_only),
                                                                 ipc::read_only, offset, size);
        return {{size}, DType::int8, {static_cast<std::byte*>(region->get_address()), region->get_size()}, region};
    } catch (const ipc::interprocess_exception& failure) {
        throw InputError("{}: {}", file.string(), failure.what());
    }
}

void expect_reading(const Tensor& range) {
    const std::size_t into_page = reinterpret_cast<std::uintptr_t>(range.bytes.data()) % sysconf(_SC_PAGE_SIZE);
    madvise(range.bytes.data() - into_page, into_page + range.bytes.size(), MADV_WILLNEED);
}

}  // namespace cubesim
