# The one description of each verb. After an edit, run `make verbs`: it writes the table in docs/reference/rules.md and the
# editor's schema from this file. Error messages read it too. What a verb does is in verbs.py, under the same name.
#
#   written:   its forms, as the manual shows them
#   examples:  what an editor offers, and what a message suggests after a slip; each must be a valid rule
#   meaning:   whole sentences; `backticks` mark code

ignore:
  written: [ignore]
  examples: [ignore]
  meaning: Anything may stand here, and the key may be missing.

any:
  written: [any TYPE]
  examples: [any number, any integer, any string, any boolean, any uuid, any time, any list, any object]
  meaning: >-
    Both values are of this type: `number`, `integer`, `string`, `boolean`, `uuid`, `time`, `list` or `object`.

matches:
  written: [matches PATTERN]
  examples: ['matches ORD-[0-9]+']
  meaning: Both values match the pattern, from their first character to their last.

mask:
  written: [mask PATTERN]
  examples: ['mask took [0-9]+ ms']
  meaning: The two texts are equal outside what the pattern matches.

within:
  written: [within 0.01, within 5%, within 30s]
  examples: [within 0.01, within 5%, within 30s]
  meaning: The number, or the time (`ms`, `s`, `m`, `h`, `d`), is this close to the recorded one.

any order:
  written: [any order, any order by KEY]
  examples: [any order, any order by id]
  meaning: >-
    A list or a stream has the same items in another order. The items of a text are its lines, or in a single line what
    commas separate.

ignore messages:
  written: [ignore messages with VALUE]
  examples: ['ignore messages with {"type":"ping"}']
  meaning: Under `whole stream`, messages that hold VALUE may come in any number. An object needs those members. Other text may be a member's value, an item, an event's type, or words in plain text. In a batch, which is a list of objects, each must hold VALUE. Replay does not wait for them.

ignore rows:
  written: [ignore rows with VALUE]
  examples: ['ignore rows with {"kind":"heartbeat"}']
  meaning: Under `table NAME`, rows that hold VALUE may be inserted or deleted in any number.

carry:
  written: [carry, carry as KIND]
  examples: [carry, carry as order]
  meaning: This is a new id, which later requests and answers must then use.

exact:
  written: [exact]
  examples: [exact]
  meaning: Nothing is forgiven here, not even a fresh UUID or a time that moved with the clock.

added:
  written: [added, added VALUE]
  examples: [added]
  meaning: Only the candidate has this key or item.

removed:
  written: [removed, removed VALUE]
  examples: [removed]
  meaning: Only the recording has this key or item.

becomes:
  written: [becomes NEW from OLD]
  examples: [becomes NEW from OLD]
  meaning: Just this change is intended.

now a:
  written: [now a string, now a number, now a boolean]
  examples: [now a string, now a number, now a boolean]
  meaning: The value is the same, but it now has this type, as when `19.99` becomes `"19.99"`.

reordered:
  written: [reordered 2 0 1]
  examples: [reordered 2 0 1]
  meaning: A list or a stream has its recorded items, counted from 0, in just this order. Write `0-5` for those in a row.

as shown:
  written: [as shown DIGEST...]
  examples: [as shown 3fa9c1d2e07b]
  meaning: Under an `accepted` heading, each digest stands for one change, in one step and item.

as before:
  written: [as before]
  examples: [as before]
  meaning: The rule that would win here without this line still holds.

where it varied:
  written: [where it varied]
  examples: [where it varied]
  meaning: >-
    In a baseline from `compare`, the line holds only for the steps and values that differed between the old runs.
    `compare` writes it. Delete it to widen the rule.

skip:
  written: [skip]
  examples: [skip]
  meaning: Right after a heading, it says that these steps are never sent.

any count:
  written: [any count]
  examples: [any count]
  meaning: Right after a `call` heading, it lets the service make this call any number of times.
