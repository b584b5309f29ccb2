"""Windows, ours and kured's."""

import json

import pytest

KURED = ("--period=1h0m0s --lock-release-delay=15m --lock-ttl=60m --reboot-days=mon,tue,wed,thu "
         "--start-time=08:00 --end-time=17:00 --time-zone=America/Los_Angeles").split()
NIGHTS = ["--window", "Mon..Thu 22:00-02:00"]
KURED_NIGHT = ["--reboot-days", "mon", "--start-time", "22:00", "--end-time", "02:00"]


def window(box, *words, code=None):
    return box.run(["nodelock-reboot", "window", "--config", "/dev/null", *words], code)


# 2026-06-01 is a Monday.
@pytest.mark.parametrize("flags, inside, outside", [
    ([], ["01T00:00:00Z"], []),
    (NIGHTS, ["01T22:00:00Z", "05T01:59:59Z", "02T00:30:00+02:00"],
     ["01T01:00:00Z", "01T21:59:59Z", "05T02:00:00Z", "05T22:00:00Z"]),
    (["--window", "Sat..Sun 23:00 - 1:00", "--window", "12:00-13:00"],
     ["01T00:30:00Z", "07T00:30:00Z", "03T12:00:00Z"], ["06T00:30:00Z", "03T13:00:00Z"]),
    (["--window", "tu, FRIDAY 00:00-24:00"], ["02T23:59:59Z", "05T00:00:00Z"], ["03T00:00:00Z"]),
    (KURED, ["01T15:00:00Z", "05T00:00:00Z"], ["01T14:59:59Z", "05T00:00:01Z", "05T15:00:00Z"]),
    (KURED_NIGHT, ["01T01:00:00Z", "01T02:00:00Z", "01T23:59:59Z"], ["02T01:00:00Z"]),
    (["--reboot-days", "0,Mo", "--reboot-days", "WED", "--start-time", "9pm"],
     ["07T21:00:00Z", "03T23:59:59Z"], ["02T22:00:00Z", "01T20:59:59Z"]),
    (["--start-time", "12am", "--end-time", "09:00pm"], ["01T00:00:00Z"], ["01T21:00:01Z"]),
    (["--start-time", "00:01am", "--end-time", "0:30AM"], ["01T00:01:00Z", "01T00:30:00Z"],
     ["01T00:00:59Z", "01T12:15:00Z"]),
    (["--window", "Fri 22:00-Mon 06:00"], ["05T22:00:00Z", "07T12:00:00Z", "01T05:59:59Z"],
     ["05T21:59:59Z", "01T06:00:00Z", "03T23:00:00Z"]),
    (["--window", "2nd Tue 22:00-02:00"], ["09T22:00:00Z", "10T01:59:59Z"],
     ["02T22:00:00Z", "16T22:00:00Z", "03T01:00:00Z"]),
    (["--window", "LAST sat 01:00 4h"], ["27T04:59:59Z"], ["20T02:00:00Z", "27T05:00:00Z"]),
    (["--window", "first, 3rd Mon 9-17"], ["01T09:00:00Z", "15T16:00:00Z"], ["08T10:00:00Z"]),
    (["--window", "5th Sun 22:00-02:00"], ["01T01:00:00Z"], ["29T01:00:00Z"]),
    (["--window", "FRI 02:00 2H"], ["05T03:59:59Z"], ["05T04:00:00Z", "04T03:00:00Z"]),
    (["--start-time", "12pm", "--end-time", "21:00:30"], ["01T21:00:30Z"], ["01T11:59:59Z"]),
])
def test_inside_and_outside(box, flags, inside, outside):
    for times, code in [(inside, 0), (outside, 75)]:
        for at in times:
            window(box, *flags, "--at", f"2026-06-{at}", code=code)


@pytest.mark.parametrize("text, at, openings", [
    ("02:15-02:45", "03-28T12:00:00Z", ["03-30T02:15:00+02:00 30m", "03-31T02:15:00+02:00 30m"]),
    ("02:30-04:00", "03-28T12:00:00Z", ["03-29T03:00:00+02:00 1h", "03-30T02:30:00+02:00 1h30m"]),
    ("02:15-02:45", "10-24T12:00:00Z", ["10-25T02:15:00+02:00 30m", "10-25T02:15:00+01:00 30m"]),
    ("5th Tue 01:00 1h", "07-01T00:00:00Z",
     ["09-29T01:00:00+02:00 1h", "12-29T01:00:00+01:00 1h"]),
    ("Sun 01:00-04:00", "10-24T12:00:00Z", ["10-25T01:00:00+02:00 4h", "11-01T01:00:00+01:00 3h"]),
])
def test_the_local_clock_rules_over_daylight_saving(box, text, at, openings):
    lines = window(box, "--window", text, "--time-zone", "Europe/Berlin", "--at", f"2026-{at}",
                   "--next", "2", code=75).out.splitlines()[1:]
    assert [f"{line.split()[0][5:]} {line.split()[-1]}" for line in lines] == openings


@pytest.mark.parametrize("flag, names", [
    ("--time-zone=Mars/Olympus", "Mars/Olympus"), ("--window=Mox 1:00-2:00", "Mox"),
    ("--window=25:00-02:00", "25:00"), ("--window=10:00-10:00", "empty"), ("--window=Mon", "Mon"),
    ("--window=2nd 1:00-2:00", "no day"), ("--window=6th Tue 1:00-2:00", "6th"),
    ("--reboot-days=7", "'7'"), ("--reboot-days=", "empty"), ("--start-time=13pm", "13pm"),
    ("--end-time=9:5", "9:5"), ("--freeze=2026-02-30", "2026-02-30"),
    ("--freeze=2027-01-03..2026-12-20", "before"), ("--lock-ttl=0", "--on-expiry halt"),
    ("--prometheus-url=x", "--blocker"), ("--drain-timeout=5m", "hooks"),
])
def test_what_is_wrong_is_named_as_a_flag_and_in_the_file(box, flag, names):
    assert names in window(box, flag, code=64).err
    (box.folder / "reboot.conf").write_text(flag[2:])
    message = window(box, "--config", "reboot.conf", code=78).err
    assert names in message and f"reboot.conf: {flag[2:].split('=')[0]}" in message


def test_a_bare_kubernetes_flag(box):
    assert "hooks" in window(box, "--force-reboot", code=64).err


def test_a_config_file_keeps_commas_and_spaces_and_gives_no_orders(box):
    config = box.folder / "reboot.conf"
    config.write_text("window = Mon,Wed 10:00-11:00\r\nblocker = [ ! -e '/x # y' ]\r\n"
                      "window = \"Fri 10:00-11:00\"  # and Fridays\r\n")
    lines = window(box, "--config", config, "--at", "2026-06-01T00:00:00Z", "--next", "3").out
    assert [line[8:10] for line in lines.splitlines()[1:]] == ["01", "03", "05"]
    config.write_text("now = true")
    assert "now" in window(box, "--config", config, code=78).err


@pytest.mark.parametrize("text", [
    "\ufeffreboot-days = mon\nstart-time = 9pm\nmin-interval = 2h\non-expiry = halt\n",
    "Reboot_Days = MON\r\nSTART_TIME = 9PM\r\nMin-Interval = 2H\r\non_expiry = Halt\r\n"])
def test_a_file_as_people_type_it(box, text):
    (box.folder / "reboot.conf").write_bytes(text.encode())
    shown = json.loads(window(box, "--config", "reboot.conf", "--at", "2026-06-01T00:00:00Z",
                              "--json", code=75).out)
    assert shown["openings"][0] == {
        "opens_unix_ms": 1780347600000, "closes_unix_ms": 1780358400000, "frozen": False}


@pytest.mark.parametrize("text, names", [
    (b"\nreboot-days = []", "line 2"), (b"window = [ ]", "line 1"), (b'window = ""', "line 1"),
    (b"window =", "line 1"), (b"colour = []", "colour"), (b"reboot-days = ,", "line 1"),
    (b"# nights\rwindow = 01:00-02:00\r", "line 1"),
    ("window = 01:00-02:00".encode("utf-16"), "UTF-16"),
    (b"start-time = 9pm\nend-time = 21:00", "line 2"), (b"window = Fri 02:00 2", "unit")])
def test_nothing_unclear_widens_a_window(box, text, names):
    (box.folder / "reboot.conf").write_bytes(text)
    assert names in window(box, "--config", "reboot.conf", code=78).err


def test_the_zone_local_follows_tz(box):
    box.env["TZ"] = "Asia/Tokyo"
    window(box, "--time-zone", "Local", "--window", "09:00-10:00", "--at", "2026-06-01T00:30:00Z",
           code=0)
