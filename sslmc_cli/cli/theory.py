def verify():
    pass


def lk():
    pass


def plan():
    pass
