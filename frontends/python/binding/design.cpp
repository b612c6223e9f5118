// cubesim._core.design: a program's declarations, and what can be done with the finished one.
#include "frontends/python/binding/design.hpp"

#include "kernels/toolkit/lean_start_up.hpp"
#include "model/chip/capabilities.hpp"
#include "studies/exec/program_plan.hpp"
#include "studies/run/run_document.hpp"

namespace cubesim::python {
namespace {

using design::ProgramBuilder;

/// A builder and, once it is finished, its plan. The GIL is held while either changes.
class Draft {
public:
    Draft(std::string title, const Fields& chip, bool auto_sync)
        : title_(std::move(title)), builder_(soc_of(request_from(chip, {Topic::chip})), auto_sync) {}

    const Soc& soc() const { return builder_.soc(); }

    TensorView tensor(std::string_view name, std::string_view role, const Shape& shape, nb::handle dtype, bool nz) {
        return declare([&](Count line) {
            return builder_.tensor(name, role, shape, dtype_from(dtype), nz ? Format::nz : Format::nd, line);
        });
    }

    /// `start_up` has the instructions that a cube core and a vector core run before their first own one.
    std::vector<design::CoreBuilder*> launch(std::string_view name, Count cubes, Count vectors,
                                             std::pair<Count, Count> start_up) {
        return declare([&](Count line) {
            std::vector<design::CoreBuilder*> cores = builder_.launch(name, cubes, vectors, line);
            for (Count index = 0; index < std::ssize(cores); ++index) {
                const bool is_cube = cubes > 0 && index % (1 + vectors) == 0;
                cores[index]->emit(ScalarWork{is_cube ? start_up.first : start_up.second, ScalarWork::Kind::start_up});
                cores[index]->stamp(line);
            }
            return cores;
        });
    }

    /// Returns what the verdict assumes. A finished program never changes, so it is checked once.
    std::vector<std::string> check() {
        if (assumed_) return *assumed_;
        const auto sentences = with_plan([](const SharedPlan& plan) { return check_hazards(*plan); });
        const nb::object locate = nb::module_::import_("cubesim.design.errors").attr("located_assumptions");
        return assumed_.emplace(
            nb::cast<std::vector<std::string>>(locate(sentences, builder_.files(), design::lines_per_file)));
    }

    std::string simulate(const Fields& fields, const std::string& trace) {
        const RunOptions run_options = timed_run_options(request_for_study("program", fields), trace);
        return with_plan([&, assumed = assumed_](const SharedPlan& plan) {
            RunResult result = run({plan}, run_options);
            result.checked = assumed.has_value();
            if (assumed) result.assumed = *assumed;
            return json_text(run_document(result));
        });
    }

    /// Each output by its name.
    nb::dict compute(const nb::dict& passed, const Fields& fields, bool as_torch) {
        const BorrowedTensors inputs(passed);
        const ValueOptions options = request_from(fields, {Topic::threads, Topic::values}).values;
        const Tensors outputs =
            with_plan([&](const SharedPlan& plan) { return with_inputs(plan, inputs.tensors).compute(options); });
        nb::dict named;
        for (const auto& [name, tensor] : outputs) named[nb::cast(name)] = exported(tensor, as_torch);
        return named;
    }

    std::string text() {
        return with_plan([](const SharedPlan& plan) { return program_text(*plan); });
    }

private:
    template <class Work>
    std::invoke_result_t<Work, Count> declare(Work work) {
        const Count line = calling_line(builder_, true);
        return with_located_errors(builder_, line, [&] {
            builder_.require_unfinished();
            return work(line);
        });
    }

    template <class Work>
    std::invoke_result_t<Work, SharedPlan> with_plan(Work work) {
        return with_located_errors(builder_, 0, [&] {
            if (!plan_) plan_ = builder_.finish(title_);
            const Unlocked unlocked;
            return work(plan_);
        });
    }

    std::string title_;
    ProgramBuilder builder_;
    SharedPlan plan_;
    std::optional<std::vector<std::string>> assumed_;  ///< by the hazard check, once it has passed
};

}  // namespace

Count calling_line(ProgramBuilder& program, bool wrapped) {
    nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
    if (frame && wrapped) frame = frame.attr("f_back");
    if (!frame || frame.is_none()) return 0;
    auto* caller = reinterpret_cast<PyFrameObject*>(frame.ptr());
    const nb::object name = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(caller))).attr("co_filename");
    std::string_view file = "?";  // stays so for a name that is not UTF-8
    nb::try_cast(name, file);
    return program.line_number(file, PyFrame_GetLineNumber(caller));
}

void raise_located(const ProgramError& error, const std::vector<std::string>& files, Count line) {
    const ProgramError placed = error.lines.empty() ? error_at(line, "{}", error.what()) : error;
    const nb::object raised =
        nb::module_::import_("cubesim.design.errors")
            .attr("located")(nb::bytes(placed.what()), placed.lines, files, design::lines_per_file);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
    throw nb::python_error();
}

DType dtype_from(nb::handle dtype) {
    const auto name = nb::cast<std::string>(nb::module_::import_("cubesim.dtypes").attr("dtype_name")(dtype));
    const std::optional<DType> known = find_dtype(name);
    return known ? *known : parse_dtype(name);  // which says what there is
}

void bind_design(nb::module_& parent) {
    nb::module_ module = parent.def_submodule("design");
    module.attr("LEAN_START_UP") = nb::make_tuple(lean_cube_start_up, lean_vector_start_up);
    bind_design_tensors(module);
    bind_design_cores(module);
    nb::class_<Draft>(module, "Draft")
        .def(nb::init<std::string, const Fields&, bool>())
        .def_prop_ro("soc", [](const Draft& self) { return self.soc().name; })
        .def_prop_ro("cube_cores", [](const Draft& self) { return self.soc().cube_cores; })
        .def_prop_ro("vector_cores", [](const Draft& self) { return self.soc().vector_cores; })
        .def_prop_ro("has_fixpipe", [](const Draft& self) { return capabilities_of(self.soc()).has_fixpipe; })
        .def("tensor", &Draft::tensor)
        .def("launch", &Draft::launch, nb::rv_policy::reference_internal)
        .def("check", &Draft::check)
        .def("simulate", &Draft::simulate)
        .def("compute", &Draft::compute)
        .def("text", &Draft::text);
}

}  // namespace cubesim::python
