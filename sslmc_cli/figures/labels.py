"""What the axes are called."""

LABELS = {
    "l": "labelled examples, $l$",
    "l/l_K": "labels relative to $l_K$, $l\\,/\\,l_K$",
    "u": "unlabelled examples, $u$",
    "excess": "excess risk, $P_e - e_B$",
    "error": "probability of error, $P_e$",
    "difference": "error minus PC_SSL's",
    "mismatch": "probability of a wrong match",
    "bias": "shift of the learnt means, $v$",
    "delta": "distance between means, $\\delta$",
    "sigma": "standard deviation, $\\sigma$",
    "K": "classes, $K$",
    "label_noise": "share of wrong labels, $\\rho$",
    "target_excess": "target excess risk",
    "nRep": "trials",
}


def label(key: str) -> str:
    return LABELS.get(key, key)
