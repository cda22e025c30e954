#include "cli/completions_command.h"

#include <map>
#include <span>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"

namespace limno::cli {
namespace {

// Followed by the words up to the cursor. The answer is a line for each word that may stand there:
// the word, a tab and its description. With none, the shell offers the names of files.
constexpr std::string_view kQuestion = "__complete";

constexpr const char* kCompletionsExamples = R"(Examples:
  source <(limno completions bash)    # in ~/.bashrc
  source <(limno completions zsh)     # in ~/.zshrc, after compinit
  limno completions fish | source     # in ~/.config/fish/config.fish)";

constexpr const char* kBash = R"script(_limno() {
  local word description
  COMPREPLY=()
  while read -r word description; do
    COMPREPLY+=("$word")
  done < <("${1/#\~/$HOME}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _limno limno
)script";

constexpr const char* kZsh = R"script(#compdef limno
_limno() {
  local -a found
  found=(${(f)"$(${~words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  found=("${(@)found/$'\t'/:}")
  if (( $#found )); then _describe limno found; else _files; fi
}
if [[ $funcstack[1] == _limno ]]; then _limno "$@"; else compdef _limno limno; fi
)script";

constexpr const char* kFish = R"script(function __limno_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    $words[1] __complete $words[2..] "$typed" 2>/dev/null | string match -r '.+'
end
complete -c limno -f -n '__limno_complete >/dev/null' -a '(__limno_complete)'
)script";

using Offers = std::map<std::string, std::string>;  // word -> description

// A flag of the command or of one above it. Null if there is none.
const CLI::Option* find_flag(const CLI::App* command, const std::string& word) {
  for (; command != nullptr && word.starts_with('-'); command = command->get_parent()) {
    if (const CLI::Option* flag = command->get_option_no_throw(word)) return flag;
  }
  return nullptr;
}

// CLI11 shows a closed set of values as TYPE:{a,b}.
void offer_values(const CLI::Option& option, Offers& offers) {
  const std::string type = option.get_type_name();
  const size_t open = type.find('{');
  if (open == std::string::npos) return;
  const size_t size = type.find('}', open) - open - 1;
  for (const std::string& value : split(type.substr(open + 1, size), ',')) offers[value];
}

void offer_flags(const CLI::App& command, Offers& offers) {
  for (const CLI::App* app = &command; app != nullptr; app = app->get_parent()) {
    for (const CLI::Option* flag : app->get_options()) {
      if (flag->get_group().empty()) continue;  // hidden
      for (const auto& name : flag->get_lnames()) offers["--" + name] = flag->get_description();
      for (const auto& name : flag->get_snames()) offers["-" + name] = flag->get_description();
    }
  }
}

std::vector<const CLI::App*> subcommands_of(const CLI::App& command) {
  return command.get_subcommands([](const CLI::App* app) { return !app->get_group().empty(); });
}

Offers offers_after(const CLI::App& app, std::span<const std::string> words, bool wants_flag) {
  const CLI::App* command = &app;
  const CLI::Option* awaits_value = nullptr;
  for (const std::string& word : words) {
    // Bash makes three words of --flag=value.
    if (word == "=" || std::exchange(awaits_value, nullptr) != nullptr) continue;
    const CLI::Option* flag = find_flag(command, word);
    if (flag != nullptr && flag->get_items_expected_min() > 0) awaits_value = flag;
    for (const CLI::App* below : subcommands_of(*command)) {
      if (below->get_name() == word) command = below;
    }
  }
  Offers offers;
  if (awaits_value != nullptr) {
    offer_values(*awaits_value, offers);
  } else if (wants_flag) {
    offer_flags(*command, offers);
  } else {
    for (const CLI::App* below : subcommands_of(*command)) {
      offers[below->get_name()] = below->get_description();
    }
    for (const CLI::Option* option : command->get_options()) {
      if (option->get_positional()) offer_values(*option, offers);
    }
  }
  return offers;
}

}  // namespace

void add_completions_command(CLI::App& app) {
  static const std::map<std::string, std::string> scripts = {
      {"bash", kBash}, {"fish", kFish}, {"zsh", kZsh}};
  CLI::App* command = app.add_subcommand("completions", "Print a shell's completion script");
  command->footer(kCompletionsExamples);
  const auto shell = std::make_shared<std::string>();
  command->add_option("SHELL", *shell, "bash, zsh or fish")
      ->check(CLI::IsMember(scripts))
      ->option_text(" ")
      ->required();
  command->callback([shell] { write_stdout(scripts.at(*shell)); });
}

bool answer_shell(const CLI::App& app, const std::vector<std::string>& arguments) {
  if (arguments.size() < 3 || arguments[1] != kQuestion) return false;
  const std::string& typed = arguments.back();
  const auto before = std::span(arguments).subspan(2, arguments.size() - 3);
  std::string answer;
  for (const auto& [word, description] : offers_after(app, before, typed.starts_with('-'))) {
    if (!word.starts_with(typed)) continue;
    answer += word + '\t' + description.substr(0, description.find('\n')) + '\n';
  }
  write_stdout(answer);
  return true;
}

}  // namespace limno::cli
