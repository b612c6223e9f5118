// One command's options and words.
#pragma once

#include <boost/program_options.hpp>
#include <optional>
#include <set>

#include "base/text.hpp"
#include "studies/study_options.hpp"

namespace cubesim::cli {

class Arguments {
public:
    Arguments();

    /// Takes the options of a study, or the request's fields of these topics. Their flags also take =0 and =1.
    void accept(const Study& study);
    void accept(std::initializer_list<Topic> topics) { accept(Study{"", topics}); }
    /// An option of the command alone. An empty `value` makes it a flag.
    void accept(const std::string& name, std::string_view value, std::string_view help);
    /// Throws InputError.
    void parse(const std::vector<std::string>& line);
    std::string help() const;

    bool has(const std::string& name) const { return values_.contains(name); }
    std::vector<std::string> all(const std::string& name) const;
    /// The last one given, or empty.
    std::string text(const std::string& name) const { return has(name) ? all(name).back() : ""; }
    std::optional<std::int64_t> integer(const std::string& name) const;
    std::optional<double> number(const std::string& name) const;

    /// What is not an option. Throws InputError if there are more than `maximum`.
    std::vector<std::string> words(std::size_t maximum) const;

    /// The study's options that were given, by their own names.
    Fields fields() const;
    Request request() const { return request_from(fields(), study_.topics); }

private:
    Study study_;
    std::set<std::string> flags_;
    boost::program_options::options_description options_;
    boost::program_options::variables_map values_;
};

}  // namespace cubesim::cli
