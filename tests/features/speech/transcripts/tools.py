"""Writes a conversation as each tool exports it. A turn is (name, start, end, text), in ms."""

import io
import json
import zipfile
from html import escape

import pympi
from praatio import textgrid


def clock(ms, mark="."):
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"


def minutes(ms):
    return f"{ms // 60_000}:{ms // 1000 % 60:02}"


def spelt(ms):
    return f"{ms // 60_000} minutes {ms // 1000 % 60} seconds"


def unpadded(ms):
    return f"{ms // 3_600_000}:{ms // 60_000 % 60}:{ms // 1000 % 60}.{ms % 1000}"


def each(form, head="", foot="", between="\n"):
    """`form` gets a turn's name, start, end and text."""
    return lambda talk: head + between.join(form(*turn) for turn in talk) + foot


def cues(form, mark=".", head="WEBVTT\n\n"):
    return lambda talk: (
        head
        + "".join(
            f"{n}\n{clock(start, mark)} --> {clock(end, mark)}\n{form.format(name, text)}\n\n"
            for n, (name, start, end, text) in enumerate(talk, 1)
        )
    )


def segments(talk):
    return [{"speaker": n, "start": s / 1000, "end": e / 1000, "text": t} for n, s, e, t in talk]


def whisperx(talk):
    """One segment for it all, told apart word by word."""
    words = [
        {"word": word, "speaker": name, "start": start / 1000, "end": end / 1000}
        for name, start, end, text in talk
        for word in text.split()
    ]
    text = " ".join(turn[3] for turn in talk)
    return json.dumps({"segments": [{"speaker": talk[0][0], "text": text, "words": words}]})


def whisper_cpp(talk):
    parts = [{"offsets": {"from": s, "to": e}, "text": t, "speaker": n} for n, s, e, t in talk]
    return json.dumps({"result": {"language": "en"}, "transcription": parts})


def fast_whisper(talk):
    chunks = [{"timestamp": [s / 1000, e / 1000], "text": t} for _, s, e, t in talk]
    speakers = [chunk | {"speaker": turn[0]} for chunk, turn in zip(chunks, talk, strict=True)]
    return json.dumps({"chunks": chunks, "speakers": speakers, "text": "all of it"})


def praat(form):
    def write(talk, path):
        grid, end = textgrid.Textgrid(), talk[-1][2] / 1000
        for name in dict.fromkeys(turn[0] for turn in talk):
            own = [(s / 1000, e / 1000, text) for who, s, e, text in talk if who == name]
            grid.addTier(textgrid.IntervalTier(name, own, 0, end))
        grid.addTier(textgrid.IntervalTier("comments", [(0, end / 2, 'a "bang"')], 0, end))
        grid.addTier(textgrid.PointTier("marks", [(end / 2, "click")], 0, end))
        grid.save(str(path), form, includeBlankSpaces=True)

    return write


def elan(talk, path):
    """As fieldworkers do: numbered utterances, with a translation and the words below them."""
    document = pympi.Eaf()
    document.add_linguistic_type("below", "Symbolic_Association", timealignable=False)
    codes = dict(zip(dict.fromkeys(turn[0] for turn in talk), "ABC", strict=False))
    for name, code in codes.items():
        document.add_tier(f"ref@{code}", part=name)
        for level in ("fte", "tx"):
            document.add_tier(f"{level}@{code}", "below", f"ref@{code}", part=name)
    for n, (name, start, end, text) in enumerate(talk):
        parent = f"ref@{codes[name]}"
        document.add_annotation(parent, start, end, f"talk.{n:03}")
        for level, value in (("fte", "Quelque chose."), ("tx", text)):
            document.add_ref_annotation(f"{level}@{codes[name]}", parent, start + 1, value)
    document.to_file(str(path))


def word(paragraphs):
    def paragraph(text):
        runs = "<w:br/>".join(f"<w:t>{escape(line)}</w:t>" for line in text.split("\n"))
        return f"<w:p><w:r>{runs}</w:r><w:del><w:r><w:t>struck</w:t></w:r></w:del></w:p>"

    body = "".join(map(paragraph, paragraphs))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="w">{body}</w:document>')
    return file.getvalue()


def teams_word(talk):
    host = talk[0][0]
    head = ["Weekly call", "June 3, 2025, 4:00PM", "4m 42s", f"{host} started transcription"]
    turns = [f"{name}   {minutes(start)}\n{text}" for name, start, _, text in talk]
    return word([*head, *turns, f"{host} stopped transcription"])


NOSCRIBE = "visit 3\nTranscribed with noScribe vers. 0.6\nAudio file: /a.wav\n(Language: en)\n\n"
OTTER = "Visit\nMon, Jan 6, 2025 9:12AM • 2:10\n\nSUMMARY KEYWORDS\nkite, tree, dog\n\n"

TIMED = {
    "zoom.vtt": cues("{}: {}"),
    "teams.vtt": each(
        lambda n, s, e, t: f"3f2a-{s}/1-0\n{clock(s)} --> {clock(e)}\n<v {n}>{t}</v>\n",
        "WEBVTT\n\n",
    ),
    "old_teams.vtt": each(
        lambda n, s, e, t: f"{unpadded(s)} --> {unpadded(e)}\n<v {n}>{t}</v>\n\nNOTE 0.93\n",
        "WEBVTT\n\n",
    ),
    "old_teams.txt": each(lambda n, s, e, t: f"{unpadded(s)} --> {unpadded(e)}\n{n}\n{t}"),
    "pasted_captions.docx": lambda talk: word(cues("{}: {}")(talk).split("\n")),
    "whisperx.aud": each(lambda n, s, e, t: f"{s / 1000}\t{e / 1000}\t[[{n}]]{t}"),
    "seconds.txt": each(lambda n, s, e, t: f"[{s / 1000:.3f} → {e / 1000:.3f}] {n}: {t}"),
    "elan_durations.txt": lambda talk: each(lambda n, s, e, t: f"{n}\t{s}\t{e - s}\t{t}")(
        sorted(talk)
    ),
    "meet.srt": cues("({})\n{}", ",", ""),
    "youtube.sbv": each(lambda n, s, e, t: f"{clock(s)},{clock(e)}\n>> {n}: {t}\n"),
    "whisperx.srt": cues("[{}]: {}", ",", ""),
    "whisperx.json": whisperx,
    "whisper.json": lambda talk: json.dumps({"language": "english", "segments": segments(talk)}),
    "whisper_cpp.json": whisper_cpp,
    "whisper_cpp.srt": cues("({}) {}", ",", ""),
    "whisper_cpp.txt": each(lambda n, s, e, t: f"[{clock(s)} --> {clock(e)}]  ({n}) {t}"),
    "whisper_cpp.csv": each(lambda n, s, e, t: f'{s},{e},"{n}","{t}"', "start,end,speaker,text\n"),
    "faster_whisper.txt": each(lambda n, s, e, t: f"[{s / 1000:.3f}s -> {e / 1000:.3f}s] {n}: {t}"),
    "fast_whisper.json": fast_whisper,
    "noscribe.html": each(
        lambda n, s, e, t: (
            f'<p><a name="ts_{s}_{e}_S0" >{n} <b>[00:00:01]</b>: {escape(t)}</a></p>'
        ),
        "<html><body><p>Transcribed with noScribe vers. 0.7</p>",
    ),
    "elan.eaf": elan,
    "elan.txt": each(
        lambda n, s, e, t: (
            f"tx@{n}\t{n}\t{clock(s)}\t{s / 1000}\t{clock(e)}\t{e / 1000}\t{t}\n"
            f"ft@{n}\t{n}\t{clock(s)}\t{s / 1000}\t{clock(e)}\t{e / 1000}\tQuelque chose {s}."
        )
    ),
    "elan_traditional.txt": each(
        lambda n, s, e, t: (
            f"{n:66}{t}\n{'translation':66}Quelque chose.\n{'TC':66}{clock(s)} - {clock(e)}\n\n"
            f"{'SD':66}(0.12)\n"
        ),
        "file:///C:/visits/3.eaf\nMonday, June 2, 2025 3:00 PM\n\n",
    ),
    "praat.txt": each(
        lambda n, s, e, t: f"{s / 1000:f}\t{n}\t{t}\t{e / 1000:f}", "tmin\ttier\ttext\ttmax\n"
    ),
    "long.TextGrid": praat("long_textgrid"),
    "short.TextGrid": praat("short_textgrid"),
    "renamed_captions.txt": cues("{}: {}"),
}
UNTIMED = {
    "zoom.txt": each(lambda n, s, e, t: f"[{n}] {clock(s + 36_000_000)[:8]}\n{t}\n"),
    "zoom_captions.txt": each(lambda n, s, e, t: f"{clock(s + 36_000_000)[:8]} {n}: {t}"),
    "teams.docx": teams_word,
    "teams_pane.txt": each(
        lambda n, s, e, t: f"{n}\n{spelt(s)}{minutes(s)}\n{n} {spelt(s)}\n{t}",
        "AI-generated content may be incorrect\n",
    ),
    "otter.txt": each(
        lambda n, s, e, t: f"{n}  {minutes(s)}  \n{t}\n", OTTER, "\nTranscribed by https://otter.ai"
    ),
    "name_then_time.txt": each(lambda n, s, e, t: f"{n}   {minutes(s)} {t}"),
    "elan_starts.txt": lambda talk: each(lambda n, s, e, t: f"{n}\t{clock(s)}\t{t}")(sorted(talk)),
    "word_online.txt": each(lambda n, s, e, t: f"{clock(s)[:8]} {n}\n{t}", "Transcript\n"),
    "noscribe.txt": each(lambda n, s, e, t: f"{n}: [{clock(s)[:8]}] {t} (..)\n", NOSCRIBE),
    "f4.txt": each(lambda n, s, e, t: f"{n}: {t} #{clock(e, '-')[:10]}#\n"),
    "typed.txt": each(lambda n, s, e, t: f"{n}: {t}", "Date: 3 May\nRoom: B 12\n\n"),
    "stamped.txt": each(lambda n, s, e, t: f"{n} ({minutes(s)}):\n{t}\n"),
    "chat_window.txt": each(lambda n, s, e, t: f"{n} 10:{s // 60_000 % 60:02} AM\n{t}"),
    "bold.txt": each(lambda n, s, e, t: f"**{n}**: {t}"),
    "tabs.txt": each(lambda n, s, e, t: f"{n}\t{t}"),
    "dashes.txt": each(lambda n, s, e, t: f"{n} – {t}"),
    "headings.txt": each(lambda n, s, e, t: f"{n}\n{t}\n"),
}


def export(talk, path):
    write = (TIMED | UNTIMED)[path.name]
    if path.suffix in (".eaf", ".TextGrid"):
        path.unlink(missing_ok=True)
        write(talk, path)
    else:
        content = write(talk)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
