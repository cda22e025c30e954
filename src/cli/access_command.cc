#include "cli/access_command.h"

#include "base/format.h"
#include "base/text.h"
#include "catalog/catalogs.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "server/administration.h"

namespace limno::cli {
namespace {

using server::ServedCatalog;

constexpr const char* kAccessExamples = R"(Examples:
  limno access add spark
  limno access assign etl spark
  limno access grant etl create,write --namespace shop
  limno access grant analysts read --table shop.sales

The privileges are read, write, create, drop and register, or all.)";

struct AccessArguments {
  std::string catalog{kDefaultCatalog};
  std::string principal;
  std::string role;
  std::vector<server::Privilege> privileges;
  server::GrantTarget target;
};

std::vector<server::Privilege> parse_privileges(const std::string& text) {
  if (equal_ignoring_case(text, "all")) return server::grantable_privileges();
  std::vector<server::Privilege> privileges;
  for (const std::string& name : split(text, ',')) {
    const std::optional<server::Privilege> privilege =
        server::privilege_named(to_lower(trim(name)));
    if (!privilege) {
      throw CLI::ValidationError(
          "PRIVILEGES", formatted("\"{}\" is not read, write, create, drop or register", name));
    }
    privileges.push_back(*privilege);
  }
  return privileges;
}

class Subcommands {
 public:
  Subcommands(CLI::App& access, const Options& options) : access_(access), options_(options) {
    add_catalog_flag(access, arguments_->catalog);
  }

  using Action = std::function<void(ServedCatalog&, const AccessArguments&)>;

  CLI::App& add(const char* name, const char* description, const Action& action) {
    CLI::App* command = access_.add_subcommand(name, description);
    command->callback([arguments = arguments_, &options = options_, action] {
      ServedCatalog catalog(options, arguments->catalog);
      action(catalog, *arguments);
    });
    return *command;
  }

  void on_principal(const char* name, const char* description, const Action& action) {
    add_word(add(name, description, action), "PRINCIPAL", arguments_->principal);
  }

  void on_membership(const char* name, const char* description, const Action& action) {
    CLI::App& command = add(name, description, action);
    add_word(command, "ROLE", arguments_->role);
    add_word(command, "PRINCIPAL", arguments_->principal);
  }

  void on_grant(const char* name, const char* description, const Action& action) {
    CLI::App& command = add(name, description, action);
    add_word(command, "ROLE", arguments_->role);
    const auto take = [arguments = arguments_](const std::string& text) {
      arguments->privileges = parse_privileges(text);
    };
    command.add_option_function<std::string>("PRIVILEGES", take, "Such as read,write; or all")
        ->type_name("")
        ->required();
    CLI::Option_group* where = command.add_option_group("WHERE");
    where->add_flag("--everywhere", "On the whole catalog")->disable_flag_override();
    where->add_option("--namespace", arguments_->target.space, "On it, and all that is inside")
        ->type_name("NAME")
        ->check(not_empty());
    where
        ->add_option("--table", arguments_->target.table,
                     "On one table or view, such as shop.sales")
        ->type_name("NAME")
        ->check(not_empty());
    where->require_option(1);
  }

 private:
  static void add_word(CLI::App& command, const char* name, std::string& into) {
    command.add_option(name, into)->type_name("")->check(not_empty())->required();
  }

  CLI::App& access_;
  const Options& options_;
  std::shared_ptr<AccessArguments> arguments_ = std::make_shared<AccessArguments>();
};

}  // namespace

void add_catalog_flag(CLI::App& command, std::string& name) {
  command.add_option("--catalog", name, "A sql catalog of limno.toml (default: local)")
      ->type_name("NAME")
      ->check(not_empty());
}

void add_access_command(CLI::App& app, const Options& options) {
  CLI::App* access = app.add_subcommand("access", "Say who may do what through `limno serve`");
  access->footer(kAccessExamples);
  access->require_subcommand(1);
  Subcommands commands(*access, options);
  commands.add("list", "Show the principals, their roles and the grants",
               [](ServedCatalog& catalog, const AccessArguments& /*unused*/) {
                 write_stdout(describe_access(catalog));
               });
  commands.on_principal("add", "Add a principal, and print its credential",
                        [](ServedCatalog& catalog, const AccessArguments& given) {
                          write_stdout(add_principal(catalog, given.principal) + "\n");
                        });
  commands.on_principal("rotate", "Print a new credential; the old one and its tokens stop working",
                        [](ServedCatalog& catalog, const AccessArguments& given) {
                          write_stdout(rotate_secret(catalog, given.principal) + "\n");
                        });
  commands.on_principal("remove", "Remove a principal; its tokens stop working",
                        [](ServedCatalog& catalog, const AccessArguments& given) {
                          remove_principal(catalog, given.principal);
                        });
  commands.on_membership("assign", "Give a role to a principal",
                         [](ServedCatalog& catalog, const AccessArguments& given) {
                           assign_role(catalog, given.role, given.principal);
                         });
  commands.on_membership("unassign", "Take a role from a principal",
                         [](ServedCatalog& catalog, const AccessArguments& given) {
                           unassign_role(catalog, given.role, given.principal);
                         });
  commands.on_grant("grant", "Give privileges to a role",
                    [](ServedCatalog& catalog, const AccessArguments& given) {
                      grant(catalog, given.role, given.privileges, given.target);
                    });
  commands.on_grant("revoke", "Take privileges from a role",
                    [](ServedCatalog& catalog, const AccessArguments& given) {
                      revoke(catalog, given.role, given.privileges, given.target);
                    });
}

}  // namespace limno::cli
