// A call that an operator has validated and tiled. Values, time, traces and reports all start from one.
#pragma once

#include <memory>

#include "kernels/call.hpp"
#include "kernels/explainer.hpp"
#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"
#include "model/launch_description.hpp"
#include "model/run/executor.hpp"
#include "model/run/repeated_program.hpp"

namespace cubesim {

/// How a plan reads or writes one of the call's tensors.
struct TensorUse {
    TensorSlot slot;
    Shape shape;  ///< of the dense tensor that the plan is given, before any blocking
    DType dtype = DType::int8;
    Format format = Format::nd;
    Shape axes;                    ///< the order in which the view's axes give that shape; empty if they keep theirs
    bool ignores_strides = false;  ///< the bytes are taken as they lie, as those of an NZ tensor always are
    std::optional<Elements> used_rows;  ///< if only so many leading rows are read or written

    /// The kernel reads these int64 values to learn what its work is. A call that knows them has them as an attribute
    /// of the slot's name, and one that does not has to be planned again before it runs.
    bool steers_program = false;
    bool fills_range = false;     ///< each row's peak is scaled to 127, so that value is no sign of saturation
    bool is_overwritten = false;  ///< an input whose used rows the kernel takes for scratch

    Bytes bytes() const;
    Bytes used_bytes() const;
    /// The shape as it lies on the device, which for NZ is that of its blocks.
    Shape storage_shape() const;
};

struct BufferUse {
    std::string_view name;
    Bytes used = 0;
    Bytes capacity = 0;
};

/// What users are told of a plan.
struct Summary {
    std::string title;  ///< "m 512, k 4096, n 4096, per-token, bfloat16 out"
    std::string_view kernel;
    Count cores = 0;
    std::string pieces;     ///< how the work is cut: "blocks of 128 x 256 x 128 (m, n, k)"
    std::string_view path;  ///< which tiler decided
    std::string reason;     ///< and by which rule, in a sentence
    bool vendors = true;    ///< false if the user changed the tiling, or if it is ours
    ByName<std::int64_t> tiling;
    std::vector<BufferUse> buffers;
    double macs = 0;
};

/// Calls whose simulated times are about equally good. docs/reference/accuracy.md has the measurements.
struct AccuracyClass {
    std::string_view name;
    double error_pct = 25;     ///< the mean error on sources that the fit has not seen, rounded up
    double widening_pct = 20;  ///< what its intervals need beyond the chip's spread_pct
};

/// Too few runs on this chip are published to tell its operators apart.
inline constexpr AccuracyClass accuracy_on_310p{"310P", 15, 0};

class Plan {
public:
    virtual ~Plan() = default;

    virtual Program program() const = 0;
    virtual Summary summary() const = 0;

    /// The operator's fields as this call has them, so that Operator::call_from_fields() makes a call like it.
    virtual Values fields() const = 0;

    /// The launch as a profiler's row shows it. By default it has the name of the main launch, and the tensors of
    /// `uses`.
    virtual LaunchDescription launch_description() const;

    /// Runs the program through the modelled chip. `tensors` has dense bytes for each of `uses`, at any alignment,
    /// and only the outputs are written. An NZ input may also be given as the plain matrix.
    virtual void compute(const Tensors& tensors, const ValueOptions& options) const;

    /// Converts plain inputs to the formats that `uses` names.
    virtual void convert_inputs_to_nz(Tensors& inputs) const;

    /// Made-up inputs whose outputs spread over their type's range. By default they are uniform.
    virtual Tensors random_inputs(std::uint64_t seed) const;

    /// About values in the inputs that the API accepts, but that are unlikely to do what was meant.
    virtual std::vector<std::string> input_warnings(const Tensors& /*inputs*/) const { return {}; }

    /// The input that made this element of the first output NaN, as "x1Scale[3] = nan"; empty if unknown.
    virtual std::string source_of_nan(const Tensors& /*inputs*/, Elements /*index*/) const { return ""; }

    /// What `verify` asks about a dump of the call with these inputs. The plan must outlive it.
    virtual std::unique_ptr<Explainer> explainer(const Tensors& /*inputs*/, const ValueOptions& /*options*/) const {
        return std::make_unique<Explainer>();
    }

    virtual AccuracyClass accuracy_class() const { return {"other"}; }

    /// What no device measurement covers in this call's kernel or tiling, as phrases such as "the v200_pp kernel".
    virtual std::vector<std::string> unmeasured(Bytes /*read_from_dram*/) const { return {}; }

    /// False if the kernel has its tiling compiled in anyway, or has next to no code that depends on it.
    virtual bool gains_from_static_graph() const { return true; }

    /// Whether a launch finds the code that the same kernel left in the cores. The vendor's matmuls do not: in
    /// published loops they start as slowly as inside a model, presumably because they overflow the instruction cache.
    virtual bool keeps_code_warm() const { return false; }

    /// Null if the call has no such tensor.
    const TensorUse* use_of(std::string_view slot) const;

    /// Tensors for the plan to write. Rows that it leaves alone are zero, and the others uninitialised.
    Tensors allocate_outputs() const;

    std::string_view operator_name;
    Soc soc;
    std::vector<TensorUse> uses;
    Bytes workspace_bytes = 0;
    std::vector<std::string> warnings;  ///< about what the API accepts but the caller may not have meant
    std::vector<std::string> mistakes;  ///< about what it accepts and then gets wrong
    std::string_view value_caveat;      ///< why a device's bits may differ from ours; usually empty

protected:
    Plan(std::string_view operator_name, Soc soc) : operator_name(operator_name), soc(std::move(soc)) {}
    Plan(const Plan&) = default;
    Plan(Plan&&) = default;
    Plan& operator=(const Plan&) = default;
    Plan& operator=(Plan&&) = default;

private:
    void execute(const CheckedProgram& program, const Tensors& tensors, const ValueOptions& options) const;

    mutable RepeatedProgram repeated_;
};

/// Plans never change, so threads and caches share them.
using SharedPlan = std::shared_ptr<const Plan>;

}  // namespace cubesim
