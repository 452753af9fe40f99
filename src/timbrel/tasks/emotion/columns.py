"""The names of the emotion model's prediction columns, besides `emotion` itself."""

CONFIDENCE = "emotion_confidence"


def probability_column(emotion: str) -> str:
    return f"probability_{emotion}"
