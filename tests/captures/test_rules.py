"""Labels from a file of rules."""

import pandas as pd
import pytest

import treegate
from support.packets import ethernet, ipv4, ipv6, pcap, tcp, udp
from treegate.captures.rules import read_rules

NOON = 1_499_169_600  # 2017-07-04 12:00 UTC
HEADER = "label,src,dst,src_port,dst_port,protocol,start,end\n"
# One flow a minute. The last lives for half a minute.
PACKETS = [
    ipv4(tcp(1000, 22), src="172.16.0.1", dst="192.168.10.50"),
    ipv4(tcp(22, 1001), src="192.168.10.50", dst="172.16.0.1"),
    ipv4(udp(1002, 53), 17, src="172.16.0.1", dst="192.168.11.1"),
    *[ipv6(tcp(1003, 443))] * 2,
]
TIMES = [(NOON + seconds) * 10**6 + 500 for seconds in (0, 60, 120, 180, 210)]


def metered(tmp_path, rules):
    (tmp_path / "day.pcap").write_bytes(pcap(list(map(ethernet, PACKETS)), TIMES))
    (tmp_path / "rules.csv").write_text(rules)
    found = treegate.meter(tmp_path, tmp_path / "f.parquet", labels=tmp_path / "rules.csv")
    return found, "".join(pd.read_parquet(tmp_path / "f.parquet")["label"].fillna("."))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "labels"),
    [
        ("a,172.16.0.1,192.168.10.50", "aa.."),
        ("a,,192.168.10.0/23", "aaa."),
        ("a,172.16.0.1,,22", "...."),
        ("a,172.16.0.1,*,any,22", "aa.."),
        ("a,,,1001-1002", ".aa."),
        ("a,,,,,UDP", "..a."),
        ("a,2001:db8::/32", "...a"),
        ("a,::/0", "...a"),
        ("a,0.0.0.0/0", "aaa."),
        (f"a,,,,,,{NOON + 60},{NOON + 120}", ".aa."),
        ("a,,,,,,2017-07-04T09:03:20-03:00", "...a"),
        ("a,,,,,17\n# the rest\n\nb\nc,,,,22", "bbab"),
        ("a,,,,22\nb,172.16.0.1,192.168.10.50,1000,22,6", "aa.."),
    ],
)
def test_matching(rules, labels, tmp_path):
    assert metered(tmp_path, HEADER + rules)[1] == labels


def test_each_rules_flows_are_counted(tmp_path):
    found, _ = metered(tmp_path, "label,dst_port\nssh,22\nftp,21\ndns,53")
    assert [(rule.line, rule.flows) for rule in found.rules] == [(2, 2), (3, 0), (4, 1)]
    assert (found.unlabelled, found.classes) == (1, {"ssh": 2, "dns": 1, "ftp": 0})
    assert "No rule took 1 flows" in found.lines()


def test_a_published_list_of_attack_flows(tmp_path):
    header = "\ufeffStart time,Last time,Attack category,Protocol,Source IP,Source Port,"
    rows = [f"{NOON},{NOON + 60},x,tcp,172.16.0.1,{port},192.168.10.50,22" for port in range(1001)]
    rules = "\r\n".join([f"{header}Destination IP,Destination Port", *rows])
    assert metered(tmp_path, rules)[1] == "x..."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a column 'label'"),
        (HEADER, "holds no rules"),
        ("label;src\na;10.0.0.1", "line 1: the column 'label;src' is none of"),
        ("label,src,source\n", "has 'src' twice"),
        (HEADER + ",10.0.0.1", "line 2: the rule has no label"),
        (HEADER + "a,10.0.0.256", "'10.0.0.256' does not appear"),
        (HEADER + "a,10.0.0.1,::1", "one address is IPv4"),
        (HEADER + "a,,,65536", "the port '65536'"),
        (HEADER + "a,,,,,quic", "the protocol 'quic'"),
        (HEADER + "a,,,,,,2017-07-04 09:20", "needs its zone"),
        (HEADER + "a,,,,,,4/7/2017", "neither Unix seconds nor"),
        (HEADER + "a,,,,,,20,10", "ends before it starts"),
        ("label,dst_port\na,80,443", "it has 3 cells"),
    ],
)
def test_refusals(text, message, tmp_path):
    (tmp_path / "rules.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_rules(tmp_path / "rules.csv")
