"""The papers' numbers and claims, recomputed. docs/findings/replication.md discusses each."""

from sslmc_cli.replication import (
    castelli_cover,
    correct_model,
    error_theory,
    labels,
    printed_numbers,
    remarks,
    stage_two,
    wrong_model,
)

SECTIONS = {
    "Printed numbers": printed_numbers.checks,
    "Sections 2 to 5: the rules": stage_two.checks,
    "Section 6: the labels needed": labels.checks,
    "Section 7: the error and its bounds": error_theory.checks,
    "Section 8.1: the correct model": correct_model.checks,
    "Section 8.2: a wrong model": wrong_model.checks,
    "Section 9: remarks on practice": remarks.checks,
    "Castelli and Cover": castelli_cover.checks,
}
