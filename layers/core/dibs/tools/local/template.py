"""Reads template.yaml, and works out what CloudFormation would for the parts that run here."""

import re
from collections.abc import Iterator, Mapping
from importlib import util
from pathlib import Path
from typing import Any

import yaml

REGION, ACCOUNT = "us-east-1", "000000000000"
_PACKAGE = Path(__file__).parents[2]
# A wheel carries the stack inside the package; in a checkout, it is at the top.
STACK_ROOT = _PACKAGE / "stack" if (_PACKAGE / "stack").is_dir() else _PACKAGE.parents[2]


class _Loader(yaml.CSafeLoader):
    pass


def _intrinsic(loader: Any, name: str, node: yaml.Node) -> dict[str, Any]:
    scalar = isinstance(node, yaml.ScalarNode)
    argument = loader.construct_scalar(node) if scalar else loader.construct_sequence(node, True)
    return {name if name in {"Ref", "Condition"} else f"Fn::{name}": argument}


yaml.add_multi_constructor("!", _intrinsic, _Loader)


def _check_value(name: str, value: str, parameter: Mapping[str, Any]) -> None:
    least, allowed = parameter.get("MinValue", 0), [*map(str, parameter.get("AllowedValues", ()))]
    if allowed and value not in allowed:
        raise ValueError(f"{name} cannot be {value!r}. Set it to one of {', '.join(allowed)}.")
    if parameter["Type"] == "Number" and not (value.isdecimal() and int(value) >= least):
        raise ValueError(f"{name} cannot be {value!r}. Set it to a whole number, {least} or more.")


class Template:
    def __init__(self, parameters: Mapping[str, str] | None = None) -> None:
        self.document = yaml.load((STACK_ROOT / "template.yaml").read_text(), _Loader)
        defaults = {name: each["Default"] for name, each in self.document["Parameters"].items()}
        if unknown := set(parameters or {}) - set(defaults):
            raise ValueError(f"{min(unknown)} is no parameter. Use one of {', '.join(defaults)}.")
        for name, value in (parameters or {}).items():
            _check_value(name, value, self.document["Parameters"][name])
        self.values: dict[str, Any] = {
            **defaults,
            **(parameters or {}),
            "AWS::StackName": "dibs",
            "AWS::Region": REGION,
            "AWS::AccountId": ACCOUNT,
            "AWS::Partition": "aws",
            "AWS::URLSuffix": "invalid",
            "AWS::NoValue": None,
            "Api": "local",
            "SocketApi": "sockets",
            "Logs": "local",
            "OwnRuleSet": "local",
        }
        """What each `Ref` and `GetAtt` gives. A resource adds its own once it exists."""

    def resources(self, kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """The names and unresolved properties of the resources that a deployment would create."""
        for name, resource in self.document["Resources"].items():
            condition = resource.get("Condition")
            if resource["Type"] == kind and (not condition or self._holds(condition)):
                yield name, resource.get("Properties", {})

    def functions(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return self.resources("AWS::Serverless::Function")

    def events(self, kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each trigger of one kind, with the name of the function that it invokes."""
        for name, function in self.functions():
            for event in function.get("Events", {}).values():
                if event["Type"] == kind:
                    yield name, event["Properties"]

    def environment(self, function: Mapping[str, Any]) -> dict[str, str]:
        shared = self.document["Globals"]["Function"]["Environment"]["Variables"]
        variables = shared | function.get("Environment", {}).get("Variables", {})
        return {name: str(value) for name, value in self.resolve(variables).items()}

    def handler(self, name: str) -> Any:
        folder = STACK_ROOT / self.document["Resources"][name]["Properties"]["CodeUri"]
        module_name, _, attribute = self.document["Globals"]["Function"]["Handler"].partition(".")
        spec = util.spec_from_file_location(f"dibs_{folder.name}", folder / f"{module_name}.py")
        assert spec and spec.loader
        module = util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return getattr(module, attribute)

    def resolve(self, node: Any) -> Any:
        match node:
            case {"Ref": name} | {"Fn::GetAtt": name}:
                return self.values[name]
            case {"Fn::Sub": text}:
                return re.sub(r"\$\{([^}]+)\}", lambda found: str(self.values[found[1]]), text)
            case {"Fn::If": [condition, then, otherwise]}:
                return self.resolve(then if self._holds(condition) else otherwise)
            case {"Fn::FindInMap": path}:
                mapping, key, name = self.resolve(path)
                return self.document["Mappings"][mapping][str(key)][name]
            case {"Fn::Equals": [left, right]}:
                return str(self.resolve(left)) == str(self.resolve(right))
            case {"Fn::Not": [operand]}:
                return not self.resolve(operand)
            case {"Fn::And": operands}:
                return all(self.resolve(operands))
            case {"Fn::Or": operands}:
                return any(self.resolve(operands))
            case {"Fn::Split": [separator, text]}:
                return self.resolve(text).split(separator)
            case {"Condition": str(name)}:
                return self._holds(name)
            case dict():
                return {key: self.resolve(value) for key, value in node.items()}
            case list():
                return [self.resolve(each) for each in node]
        return node

    def _holds(self, condition: str) -> bool:
        return bool(self.resolve(self.document["Conditions"][condition]))
