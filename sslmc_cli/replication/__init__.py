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

# Each title explains the terms that its section is the first to use.
SECTIONS = {
    "Printed numbers (K: classes; δ: distance between means; e_B: least possible error; "
    "l_K: mean labels to see K − 1 classes)": printed_numbers.checks,
    "Sections 2 to 5: the rules (l: labels; η: class priors; "
    "gap: a rule's error minus PC_SSL's)": stage_two.checks,
    "Section 6: the labels needed": labels.checks,
    "Section 7: the error and its bounds (excess: the error minus e_B)": error_theory.checks,
    "Section 8.1: the correct model": correct_model.checks,
    "Section 8.2: a wrong model (v: how far the learnt means are shifted)": wrong_model.checks,
    "Section 9: remarks on practice (u: unlabelled points)": remarks.checks,
    "Castelli and Cover": castelli_cover.checks,
}
