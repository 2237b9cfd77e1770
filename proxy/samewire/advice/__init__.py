"""From a judgement to the next file: rules for noise, rules for intended changes, a new baseline.

Each command judges again with what it is about to write, and leaves its output untouched if it refuses.
"""

from samewire.advice.accepting import accept
from samewire.advice.learning import learn
from samewire.advice.matching import check_against
from samewire.advice.promoting import promote

__all__ = ["accept", "check_against", "learn", "promote"]
