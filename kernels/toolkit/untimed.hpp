// The base of operators that prepare a model once, when it is loaded. They have no program and take no simulated time.
#pragma once

#include <functional>

#include "kernels/operator.hpp"

namespace cubesim {

class UntimedPlan final : public Plan {
public:
    using Work = std::function<void(const Tensors&)>;

    UntimedPlan(const Operator& op, const Platform& platform, std::vector<TensorUse> tensor_uses, Work work)
        : Plan(op.name(), platform.soc), work_(std::move(work)) {
        uses = std::move(tensor_uses);
    }

    Program program() const override { return {}; }
    Summary summary() const override { return {.title = std::string(operator_name)}; }
    Values fields() const override { return {}; }
    void compute(const Tensors& tensors, const ValueOptions& /*options*/) const override { work_(tensors); }

private:
    Work work_;
};

class UntimedOperator : public Operator {
public:
    using Operator::Operator;

    Call call_from_fields(const Values& /*values*/) const final {
        throw InputError("{} takes no simulated time, and only programs call it", name());
    }
    Call call_from_tensors(const Values& arguments, Tensors& /*inputs*/) const override {
        return call_from_fields(arguments);
    }

protected:
    SharedPlan nothing_to_do(const Platform& platform) const {
        return std::make_shared<UntimedPlan>(*this, platform, std::vector<TensorUse>{}, [](const Tensors& /*none*/) {});
    }
};

}  // namespace cubesim
