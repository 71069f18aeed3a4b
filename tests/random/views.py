"""Compares what jumplabelctl says of the serving process with its model."""

import json

from driver import require
from model import Rule, value_for


def rows(driver, *words):
    result = driver.request("--json", *words)
    require(result.returncode == 0, f"{words[0]} failed: {result.stderr}")
    return json.loads(result.stdout)


def read_value(model, name, word):
    """The tool spells a value as its rule does. A number that no rule can give is plain."""
    flag = next(flag for flag in model.flags() if flag.name == name)
    rule = Rule("", str(word).lower(), name.lower())
    value = flag.words.index(rule.word) if rule.word in flag.words else value_for(rule, flag)
    return name, rule.number if value is None else value


def values(model):
    return {(flag.name, model.value(flag.key)) for flag in model.flags()}


def require_same(command, found, expected):
    require(found == expected, f"{command} has {found - expected}, and not {expected - found}")


def check_list(driver, model):
    listed = rows(driver, "list")
    found = {read_value(model, row["name"], row["value"] or row["state"]) for row in listed}
    require_same("list", found, values(model))


def check_explain(driver, model):
    deciding = [row for row in rows(driver, "explain", "*") if row["decides"] == "yes"]
    found = {read_value(model, row["name"], row["value"]) for row in deciding}
    require_same("explain", found, values(model))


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
