"""Files that are compiled as one share their unnamed namespaces.

Two functions of one name would become overloads there, and a call might reach the other file's.
"""

import re
from collections import defaultdict
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
UNNAMED = re.compile(r"^namespace \{\n(.*?)^\}  // namespace$", re.DOTALL | re.MULTILINE)
# clang-format leaves only declarations at the start of a line.
TYPE = re.compile(r"(?:class|struct|enum class|enum|concept) (\w+)")
OTHER = re.compile(r"(?!using |namespace |template )\w[^(=]*?[ *&](\w+)(?:\(| =|\{|;)")


def declared_names(text):
    for line in re.sub(r"\[\[.*?\]\] ", "", text).splitlines():
        if found := TYPE.match(line) or OTHER.match(re.sub(r"<[^=]*?>", "", line)):
            yield found[1]


def private_names(text):
    return declared_names("".join(UNNAMED.findall(text)))


def test_each_kind_of_declaration_is_found():
    text = """namespace {
using Alias = int;
constexpr int kLimit = 1;
struct Plan {
  int member;
};
[[noreturn]] void refuse(int why) {
  call(why);
}
std::map<int, std::function<void(int)>> table_of(int key);
}  // namespace
void exported() {}
"""
    assert list(private_names(text)) == ["kLimit", "Plan", "refuse", "table_of"]


def test_no_other_file_of_its_layer_declares_a_private_name():
    files = defaultdict(set)
    for layer in (CHECKOUT / "src").iterdir():
        for source in layer.rglob("*.cc"):
            for name in private_names(source.read_text()):
                files[layer.name, name].add(source.name)
        for header in layer.rglob("*.h"):
            for name in declared_names(header.read_text()):
                if (layer.name, name) in files:
                    files[layer.name, name].add(header.name)
    assert len(files) > 100
    assert {name: owners for name, owners in files.items() if len(owners) > 1} == {}
