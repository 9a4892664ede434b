# From every run's results, a row for each link, test, size and library: the median figure,
# and the median and range of its ratio to the plaintext figure of the same round.
def median: sort | .[length / 2 | floor];
def short: if . == null then "" else . * 1000 | round / 1000 end;

map(.figure //= (.overlap_percent // .p50_us // .mean_us // .gb_per_s // .million_per_s // .ns_per_message)
    | .size = (.bytes // .depth // .threads // .side))
| group_by([.link, .test, .size])[]
| (map(select(IN(.library; "plaintext", "generic") and .figure > 0)) | INDEX(.round)) as $plaintext
| group_by(.library)[]
| map(.figure / ($plaintext[.round | tostring].figure // empty)) as $ratios
| [.[0].link, .[0].test, .[0].size, .[0].library]
  + ([(map(.figure) | median), ($ratios | median, min, max), (map(.p99_us) | median)] | map(short))
| @tsv
