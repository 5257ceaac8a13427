"""The one reader of users' tables and logs. Rows count from 0."""

from .columns import array as array
from .columns import blank as blank
from .columns import flags as flags
from .columns import is_column as is_column
from .columns import is_missing as is_missing
from .columns import lists as lists
from .columns import numbers as numbers
from .columns import probabilities as probabilities
from .columns import renumbering as renumbering
from .columns import require_filled as require_filled
from .columns import require_rows as require_rows
from .columns import unpacked as unpacked
from .contexts import as_given as as_given
from .contexts import categories as categories
from .contexts import features as features
from .labels import distinct as distinct
from .labels import encoded as encoded
from .labels import require_one_spelling as require_one_spelling
from .log import Log as Log
from .log import as_log as as_log
from .masks import Masks as Masks
from .table import Table as Table
from .table import is_table as is_table
