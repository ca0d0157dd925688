def label():
    pass


def suggest():
    pass
