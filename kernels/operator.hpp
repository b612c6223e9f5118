// The seam between an operator's own folder and everything above it. A registered operator has options on the command
// line, Python keywords, sweep axes and `correlate`, none of which name it.
#pragma once

#include <any>
#include <span>

#include "base/text.hpp"
#include "kernels/plan.hpp"

namespace cubesim {

/// A chip with the software that drives it.
struct Platform {
    Soc soc;
    Values options;           ///< by the Operator::options() of any operator
    ByName<std::any> loaded;  ///< what Operator::load_files() has read, by the option that names the files
    bool only_lists = false;  ///< nothing is run, so a tiling that a device would run wrongly gets a mere warning
};

/// A user's changes to the vendor's tiling, by the names of Operator::tiling_fields().
using Overrides = std::vector<Setting>;

/// As a profiler lists a tensor of a launch, or an empty slot if `use` is null.
inline ProfiledTensor as_profiled(const TensorUse* use) {
    return use == nullptr ? ProfiledTensor{} : ProfiledTensor{use->storage_shape(), use->dtype, use->format};
}

/// The bytes of a file that says nothing of their shape or type.
struct RawTensor {
    Tensor bytes;
    std::string file;

    /// The bytes as the first of `shapes` that they fill. Throws InputError.
    Tensor as(DType dtype, const std::vector<Shape>& shapes) const;
};

class Operator {
public:
    /// What can be said of an operator without a call.
    struct Signature {
        std::string_view name;
        std::vector<TensorSlot> slots;
        std::vector<Field> fields;  ///< the sizes and types that describe a call; none if it takes no simulated time
        std::vector<std::string_view> profiler_types;  ///< what the profiler calls its launches
        std::vector<Field> options;                    ///< choices about its software, which hold for all calls
        std::vector<AccuracyClass> accuracy_classes;   ///< in the order in which `correlate` lists them
    };

    explicit Operator(Signature signature) : signature_(std::move(signature)) {}
    virtual ~Operator() = default;

    std::string_view name() const { return signature_.name; }
    std::span<const TensorSlot> slots() const { return signature_.slots; }
    std::span<const Field> fields() const { return signature_.fields; }
    std::span<const std::string_view> profiler_types() const { return signature_.profiler_types; }
    std::span<const Field> options() const { return signature_.options; }
    std::span<const AccuracyClass> accuracy_classes() const { return signature_.accuracy_classes; }

    /// Reads the files that its options name, once for all calls. Throws InputError.
    virtual void load_files(Platform& /*platform*/) const {}

    /// Validates the call as the API does, and tiles it. Throws Refusal or InputError.
    virtual SharedPlan plan(const Platform& platform, const Call& call, const Overrides& overrides) const = 0;

    /// The call that a framework makes for these sizes and types. Throws InputError if one is missing.
    virtual Call call_from_fields(const Values& values) const = 0;

    /// The call that a framework makes with these inputs, and with the arguments that they do not show: attributes,
    /// and the output's type. Whatever it would do to them first, such as packing a scale, is done to `inputs`.
    virtual Call call_from_tensors(const Values& arguments, Tensors& inputs) const = 0;

    /// For a study of a user's tensors: adds those that `fields` stand for, such as a list of the group sizes.
    virtual void complete_inputs(Values& /*fields*/, Tensors& /*inputs*/) const {}

    /// Whether a stated field, which differs from the one found in the tensors, says the same in another way.
    virtual bool is_equivalent(std::string_view /*field*/, const Values& /*stated*/, const Values& /*found*/) const {
        return false;
    }

    /// Adds `raw` to `inputs`, with the shapes and types that call_from_fields() gives them.
    virtual void add_raw(const Values& values, const ByName<RawTensor>& raw, Tensors& inputs) const;

    /// The sizes and types of a profiled launch of one of its profiler_types(), as far as it shows them: a plain table
    /// may lack types, formats and outputs. Throws NotModelled or InputError.
    virtual Values fields_from_launch(const LaunchDescription& launch, const Soc& soc) const;

    /// Adds what tables of device runs take for granted, where that differs from call_from_fields()'s defaults.
    virtual void complete_measured(Values& /*values*/, Values& /*options*/, const Soc& /*soc*/) const {}

    /// Adds what the time depends on and no profiler records, from the cube cores' mean MAC time if that is known.
    /// Returns a note that says so, or nothing.
    virtual std::string estimate_unrecorded(Values& /*values*/, const Soc& /*soc*/,
                                            std::optional<double> /*mac_us*/) const {
        return "";
    }

    /// The names that overrides may have.
    virtual std::vector<std::string_view> tiling_fields() const { return {}; }

private:
    Signature signature_;
};

/// An operator has no state, so one serves the whole process. It is never destroyed, since handlers at exit use it.
template <class Kind>
const Operator& instance_of() {
    static const Kind* const instance = new Kind;
    return *instance;
}

/// The registry. The quantized matmul comes first, and is the default.
std::span<const Operator* const> operators();

/// The tensors that the command line takes as files: those of every operator, each name once.
std::vector<TensorSlot> offered_slots();

/// Letter case and dashes do not matter. Throws InputError.
const Operator& operator_named(std::string_view name);

}  // namespace cubesim
