"""The papers' numbers and claims, recomputed. docs/replication.md discusses each."""

from sslmc_cli.replication import castelli_cover, experiments, numbers, theorems

SECTIONS = {
    "Printed numbers": numbers.checks,
    "Sections 4 to 6: the rules, and the labels needed": theorems.naming_checks,
    "Section 7: the error and its bounds": theorems.error_checks,
    "Section 8.1: the correct model": experiments.correct_model_checks,
    "Section 8.2: a wrong model": experiments.wrong_model_checks,
    "Castelli and Cover": castelli_cover.checks,
}
