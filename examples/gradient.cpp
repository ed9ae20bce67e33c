// A gradient in reverse mode, through iallreduce. The continuation of a sum records it on the tape when it
// ends, and the reverse sweep sums the adjoints with another iallreduce, whose continuation propagates them.
#include <cmath>
#include <cstdio>
#include <functional>
#include <vector>
#include <weft/mpi.hpp>

namespace mpi = weft::mpi;

namespace {

class Tape {
 public:
  using Variable = std::size_t;

  double value(Variable variable) const { return values_[variable]; }
  double adjoint(Variable variable) const { return adjoints_[variable]; }

  Variable input(double value) {
    values_.push_back(value);
    return values_.size() - 1;
  }

  Variable add(Variable a, Variable b) { return record(value(a) + value(b), a, 1, b, 1); }
  Variable multiply(Variable a, Variable b) { return record(value(a) * value(b), a, value(b), b, value(a)); }
  Variable sine(Variable a) { return record(std::sin(value(a)), a, std::cos(value(a)), a, 0); }

  // Starts a sum over the ranks, which is in `total` once the request has ended. In reverse the two ends
  // are swapped, so whatever overlaps the sum also overlaps its adjoint.
  mpi::Request start_sum(const mpi::Communicator& comm, Variable term, Variable& total) {
    const auto reverse = std::make_shared<mpi::Request>();
    steps_.emplace_back([reverse] { reverse->wait(); });
    return mpi::iallreduce(comm, value(term), std::plus{}).then([=, this, &total](double sum) {
      total = input(sum);
      steps_.emplace_back([=, this, result = total] {
        *reverse = mpi::iallreduce(comm, adjoint(result), std::plus{}).then([=, this](double adjoint) {
          adjoints_[term] += adjoint;
        });
      });
    });
  }

  // Finds the derivatives of the sum of all ranks' outputs.
  void run_reverse_sweep(Variable output) {
    adjoints_.assign(values_.size(), 0);
    adjoints_[output] = 1;
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) (*step)();
  }

 private:
  Variable record(double value, Variable a, double by_a, Variable b, double by_b) {
    const Variable result = input(value);
    steps_.emplace_back([=, this] {
      adjoints_[a] += by_a * adjoints_[result];
      adjoints_[b] += by_b * adjoints_[result];
    });
    return result;
  }

  std::vector<double> values_, adjoints_;
  std::vector<std::function<void()>> steps_;
};

struct Evaluation {
  double value;
  std::vector<double> gradient;  // by this rank's inputs
};

// f(x) = sin(sum of x^2) * (sum of sin x), where each rank holds some of x.
Evaluation evaluate(const mpi::Communicator& comm, const std::vector<double>& x) {
  Tape tape;
  for (const double input : x) tape.input(input);
  Tape::Variable squares = tape.input(0), sines = tape.input(0), norm = 0;
  for (std::size_t i = 0; i < x.size(); ++i) squares = tape.add(squares, tape.multiply(i, i));
  mpi::Request summing = tape.start_sum(comm, squares, norm);
  for (std::size_t i = 0; i < x.size(); ++i) sines = tape.add(sines, tape.sine(i));
  summing.wait();
  const Tape::Variable output = tape.multiply(tape.sine(norm), sines);

  tape.run_reverse_sweep(output);
  Evaluation evaluation{mpi::sum(comm, tape.value(output)), {}};
  for (std::size_t i = 0; i < x.size(); ++i) evaluation.gradient.push_back(tape.adjoint(i));
  return evaluation;
}

}  // namespace

int main() {
  const mpi::Environment environment;
  const mpi::Communicator world;
  const auto at = [&](double perturbation) {
    return evaluate(world, {0.1 * world.rank() + 0.3 + (world.rank() == 0 ? perturbation : 0), 0.5});
  };
  const double step = 1e-6, exact = at(0).gradient[0], above = at(step).value, below = at(-step).value;
  if (world.rank() == 0)
    std::printf("df/dx0 is %.6f, and %.6f by finite differences\n", exact, (above - below) / (2 * step));
  return 0;
}
