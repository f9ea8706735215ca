"""A writer and a reviewer that work on an announcement together.

The writer starts from a wordy template. The reviewer holds each draft against a style guide, and the writer
makes the edits that the comments ask for. Under the pattern writer-reviewer-direct the two exchange drafts
and comments themselves, in the middle of their calls; under writer-reviewer the daemon carries them.
"""

import re

from agent import Agent, Answer, Channel, Task

MAX_DRAFTS = 3

FILLERS = ("really", "very", "basically", "actually", "simply", "just")
PLAIN_WORDS = {"in order to": "to", "utilize": "use", "prior to": "before", "at this point in time": "now"}


def first_draft(topic: str) -> str:
    return (
        f"We are really very pleased to announce {topic}! In order to utilize it, simply sign in. "
        "It is basically open to everyone at this point in time."
    )


def review(draft: str) -> dict[str, bool | str]:
    def used(phrase: str) -> bool:
        return bool(re.search(rf"\b{phrase}\b", draft, re.IGNORECASE))

    comments = [f'Cut "{word}".' for word in FILLERS if used(word)]
    comments += [f'Replace "{long}" with "{short}".' for long, short in PLAIN_WORDS.items() if used(long)]
    if "!" in draft:
        comments.append('Replace "!" with ".".')
    return {"approved": not comments, "comments": " ".join(comments) or "Plain and short. Approved."}


def revise(draft: str, comments: str) -> str:
    for old, new in re.findall(r'(?:Cut|Replace) "([^"]+)"(?: with "([^"]*)")?', comments):
        phrase = rf"\b{re.escape(old)}\b" if old[0].isalpha() else re.escape(old)
        draft = new.join(re.split(phrase, draft, flags=re.IGNORECASE))
    return re.sub(r"(?:^|\. )[a-z]", lambda start: start[0].upper(), " ".join(draft.split()))


def talks_directly(task: Task) -> bool:
    return bool(task["pattern"] == "writer-reviewer-direct")


def writer(task: Task) -> Answer:
    order = task["input"]
    draft = revise(order["draft"], order["comments"]) if "draft" in order else first_draft(order["topic"])
    if talks_directly(task):
        channel = Channel(task, "review")
        for _ in range(MAX_DRAFTS):
            channel.send({"approved": False, "comments": draft})
            feedback = channel.recv()
            if feedback["approved"]:
                break
            draft = revise(draft, feedback["comments"])
    return {"result": draft, "confidence": 0.9}


def reviewer(task: Task) -> Answer:
    if not talks_directly(task):
        return {"result": review(task["input"]), "confidence": 0.9}
    channel = Channel(task, "review")
    for _ in range(MAX_DRAFTS):
        feedback = review(channel.recv()["comments"])
        channel.send(feedback)
        if feedback["approved"]:
            break
    return {"result": feedback, "confidence": 0.9}


AGENTS: dict[str, Agent] = {"writer": writer, "reviewer": reviewer}
