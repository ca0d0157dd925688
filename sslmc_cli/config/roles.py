"""The roles that a config key can have. Each field declares its role in its annotation."""

from enum import Enum, auto


class Role(Enum):
    """What a key changes. A key without a role defines the problem itself, as K and data do."""

    NAME = auto()  # only the case's title
    LABEL_COUNTS = auto()  # the l of each row
    EXTENT = auto()  # how far a curve goes, as with l_max
    METHODS = auto()  # the method of each row
    REFERENCE = auto()  # the method from which gaps are measured
    EXTRA_COLUMNS = auto()  # which further quantities are measured
    PRECISION = auto()  # how exactly the same quantity is estimated
    TIES = auto()  # how a method treats tied assignments
    CLUSTERING = auto()  # the clusters that the methods name
    METHOD_INPUT = auto()  # which points the methods get labels for, and in which units
    SPLITS = auto()  # a comparison's pools and test rows
    CONDITION = auto()  # what all methods of a comparison face alike, on the same splits


class Form(Enum):
    """How a typed value is read. Without a form, a list or a range is a sweep."""

    LIST = auto()  # one value is a list, so only a list of lists is a sweep
    VERBATIM = auto()  # the text is never cut into a list or a range


class Replaces:
    """The keys that set the same thing as this key in another way. Overriding it drops them."""

    def __init__(self, *keys: str) -> None:
        self.keys = keys
