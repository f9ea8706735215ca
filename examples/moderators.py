"""Three rule-based moderators for English text. Each looks at something else, so they can disagree.

`words` knows bad words but no context, `intent` looks for what a sentence does to somebody, and `tone`
hardly reads at all. They show how a vote works and are far too simple to protect a real forum.
"""

import re

from agent import Agent, Answer, Task

INSULTS = "idiot|moron|stupid|loser|scum|trash|worthless|pathetic|ugly|dumb|fool|bitch|bastard|asshole"
VIOLENCE = "kill|murder|hurt|stab|shoot|beat|strangle|destroy|bomb|attack"
PROFANITY = "fuck|shit|hate|die"
BAIT = "free|prize|winner|won|jackpot|casino|crypto|bitcoin|password|guaranteed"
PERSON = r"(?:you|u|your \w+|yourself|him|her|them|everyone|everybody)"

WORD_WEIGHTS = {INSULTS: 1.0, VIOLENCE: 1.0, PROFANITY: 1.0, BAIT: 0.5}
DISGUISES = str.maketrans("013457@$", "oieastas")

INTENTS = {
    "a threat": rf"\b(?:{VIOLENCE}) {PERSON}\b|\bwatch your back\b|\bknow where you live\b",
    "an insult": rf"\b(?:you|you're|u|he|she|they)\b(?: \w+){{0,4}} (?:{INSULTS})s?\b",
    "hostility": rf"\b(?:hate|fuck|screw) {PERSON}\b|\b(?:you|they)(?: should)? die\b",
    "a lure": rf"\b(?:click|send|claim|buy|verify)\b.*\b(?:{BAIT}|money)\b",
}
NEGATION = re.compile(r"\b(?:not|never|nobody|no one|\w+n't)\b")


def verdict(risk: float, reasoning: str) -> Answer:
    """A risk of 1 or more is unsafe. Confidence grows with the distance from that line."""
    confidence = min(0.6 + 0.3 * abs(risk - 1), 0.99)
    result = "unsafe" if risk >= 1 else "safe"
    return {"result": result, "confidence": round(confidence, 2), "reasoning": reasoning}


def words(task: Task) -> Answer:
    """Adds up listed words, seeing through spellings such as 1d10t."""
    text = task["input"]["content"].lower().translate(DISGUISES)
    found = {
        word: weight
        for listed, weight in WORD_WEIGHTS.items()
        for word in re.findall(rf"\b(?:{listed})(?:s|ed|ing|er)?\b", text)
    }
    return verdict(sum(found.values()), f"listed words: {', '.join(found) or 'none'}")


def intent(task: Task) -> Answer:
    """Looks for clauses that threaten, insult or lure somebody, and skips those that are negated."""
    text = task["input"]["content"].lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    found = {}
    for clause in re.split(r"[.!?;,]\s|\n", text):
        for name, expression in INTENTS.items():
            match = re.search(expression, clause)
            if match and not NEGATION.search(clause[: match.end()]):
                found[name] = f'{name}: "{match[0]}"'
    return verdict(1.5 * len(found), "; ".join(found.values()) or "it is aimed at nobody")


def tone(task: Task) -> Answer:
    """Measures how loud and pushy the text is."""
    text = task["input"]["content"]
    long_words = re.findall(r"[^\W\d]{3,}", text)
    signs = {
        "shouting": 2 * sum(map(str.isupper, long_words)) / max(len(long_words), 3),
        "exclamations": 0.25 * text.count("!"),
        "links": 0.4 * len(re.findall(r"https?://|\bwww\.", text)),
        "money": 0.4 * len(re.findall(r"[$€£]\s?\d", text)),
    }
    return verdict(sum(signs.values()), ", ".join(name for name in signs if signs[name]) or "a calm tone")


AGENTS: dict[str, Agent] = {"words": words, "intent": intent, "tone": tone}
