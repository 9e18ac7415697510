"""The one catalogue of what minewater says, in English and in Chinese.

Each line of the TOML files here is a code, with its English and its Chinese. A message is one or
more of those phrases, filled with figures. It is stored as its English, which any tool can read,
and its codes and figures are read back from that. So old records are in Chinese too.

A figure is a word or two, unless its place in the English says that it is one of these:

    {value:n}      a number, or a bound
    {name:series}  a series, which Chinese calls by its label
    {unit:unit}    a unit, such as mg/L as N
    {span:span}    a duration, such as 10m
    {why:words}    other phrases
    {what:lead}    other phrases, up to the first colon
    {moves:list}   other phrases, with commas between
    {why:detail}   other phrases if it can be, and otherwise text, such as a server's own error
    {note:text}    what a person wrote, which stays as it is
"""

from minewater.core.words.catalogue import say, term
from minewater.core.words.labels import rule_name, series_name
from minewater.core.words.messages import coded, worded

__all__ = ["coded", "rule_name", "say", "series_name", "term", "worded"]
