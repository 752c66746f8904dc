"""YAML as people write it by hand. Values stay text, so that an agent called `No` or `007` keeps its name."""

from typing import Any

import yaml

MAX_DEPTH = 20


class _Loader(yaml.BaseLoader):
    depth = 0

    def spell(self, key: str) -> str:
        return key.lower()

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem="it is nested too deeply", problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_scalar(self, node: Any) -> Any:
        text = str(super().construct_scalar(node))
        if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text):
            raise yaml.MarkedYAMLError(problem="an escape stands for no character", problem_mark=node.start_mark)
        return None if node.style is None and text in ("", "~", "null", "Null", "NULL") else text

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="text in braces needs quotes", problem_mark=key.start_mark)
            self.construct_scalar(key)
            if self.spell(key.value) in map(self.spell, mapping):
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            mapping[key.value] = self.construct_object(value, deep)
        return mapping


class _CaseLoader(_Loader):
    def spell(self, key: str) -> str:
        return key


class _Dumper(yaml.SafeDumper):
    # Only what would be read back as null needs quotes.
    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = '"' if set(data) & set("\x85\u2028\u2029") else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def load_yaml(text: str, *, case_matters: bool = False) -> Any:
    """Mappings, lists, text and None. The message of a YAMLError is one sentence that names the line."""
    try:
        return yaml.load(text, _CaseLoader if case_matters else _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise yaml.YAMLError(f"Line {line} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise yaml.YAMLError(f"It is not valid YAML: {str(error).splitlines()[0]}.") from None


def dump_yaml(data: Any) -> str:
    """The reverse of `load_yaml`."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)
