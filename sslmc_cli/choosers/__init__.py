"""Which point gets the next label: one chooser a file."""

from sslmc_cli.choosers.base import RANDOM
from sslmc_cli.choosers.informative import INFORMATIVE
from sslmc_cli.choosers.least_sure import LEAST_SURE
from sslmc_cli.choosers.per_class import PER_CLASS
from sslmc_cli.choosers.per_region import PER_REGION

# The values of `sampling`. A chooser's place here picks its colour and dash.
CHOOSERS = {
    chooser.name: chooser for chooser in (RANDOM, LEAST_SURE, PER_REGION, INFORMATIVE, PER_CLASS)
}
