"""What a planner should know of a forecast before trusting an order that rests on it."""

from enum import IntFlag


class Note(IntFlag):
    PLANNERS_FORECAST = 1
    LITTLE_EVIDENCE = 2
    UNTRIED_PROMOTION = 4
    SOLD_OUT = 8
    IN_SEASON = 16
    OUT_OF_SEASON = 32


_SENTENCES = {
    Note.PLANNERS_FORECAST: "The planner's own forecast replaces the model's on the days of its plan.",
    Note.LITTLE_EVIDENCE: "This rests on little history: the item is new, or has sold only a few times.",
    Note.UNTRIED_PROMOTION: "The lift from the planned promotion is a guess: the history has none like it.",
    Note.SOLD_OUT: "It sold steadily until it stopped with none in stock, so it is taken to be sold out.",
    Note.IN_SEASON: "These weeks are in its season, going by earlier years.",
    Note.OUT_OF_SEASON: "These weeks are out of its season, going by earlier years.",
}


def sentences(notes: int) -> list[str]:
    """One for each `Note` that is set."""
    return [sentence for note, sentence in _SENTENCES.items() if notes & note]
