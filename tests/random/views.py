"""Compares what jumplabelctl says of the serving process with its model."""

import json

from driver import require
from model import Rule, value_for


def rows(driver, *words):
    result = driver.request("--json", *words)
    require(result.returncode == 0, f"{words[0]} failed: {result.stderr}")
    return json.loads(result.stdout)


def read_values(model, names_and_words):
    """The tool prints a value as a rule may spell it."""
    for name, word in names_and_words:
        flag = next(flag for flag in model.flags() if flag.name == name)
        rule = Rule("", str(word).lower(), name.lower())
        value = value_for(rule, flag)
        yield name, rule.number if value is None else value


def values(model):
    return {(flag.name, model.value(flag.key)) for flag in model.flags()}


def require_same(command, found, expected):
    require(found == expected, f"{command} has {found - expected}, and not {expected - found}")


def check_list(driver, model):
    found = [(row["name"], row["value"] or row["state"]) for row in rows(driver, "list")]
    require_same("list", set(read_values(model, found)), values(model))


def check_explain(driver, model):
    found = [(r["name"], r["value"]) for r in rows(driver, "explain", "*") if r["decides"] == "yes"]
    require_same("explain", set(read_values(model, found)), values(model))


def check_debug(driver, model):
    states = {"on": [True], "off": [False], "mixed": [True, False]}
    listed = rows(driver, "debug")
    found = {(row["function"], row["line"], on) for row in listed for on in states[row["state"]]}
    require_same("debug", found, {(s.function, s.line, model.is_on(s)) for s in model.statements()})


def check_status(driver, model):
    result = driver.request("--json", "status")
    status = json.loads(result.stdout)[0]
    is_healthy = status["healthy"] == "yes"
    require(is_healthy == (result.returncode == 0), f"status contradicts itself: {result}")
    require(is_healthy in model.health(), f"the model disagrees with {status}")


def check_others(driver, _):
    for command in ("sites", "history", "rules"):
        rows(driver, command)


VIEWS = (check_list, check_explain, check_debug, check_status, check_others)
