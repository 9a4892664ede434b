# A row for each link, test and size, from the worst, with the medians of the rounds' own ratios.
# Then each link's geometric means.
def median: sort | .[length / 2 | floor];
def short: if . == null then "" else . * 1000 | round / 1000 end;
def time($library): map(select(.library == $library).p50_us) | median;
def ratio($library; $peer):
    group_by(.round) | map(INDEX(.library) | select(.[$library] and .[$peer]) | .[$library].p50_us / .[$peer].p50_us) | median;
def geometric_mean: map(values | log) | if length > 0 then add / length | exp else null end;

[group_by([.link, .test, .bytes])[] | [.[0].link, .[0].test, .[0].bytes, time("plaintext"),
    ratio("chacha20"; "plaintext"), ratio("auto"; "plaintext"), time("openmpi"), ratio("unsealed"; "openmpi")]]
| ["link", "test", "bytes", "plaintext us", "default", "auto", "Open MPI us", "SCOPE=network"],
  (group_by(.[0])[] | sort_by(-.[5])[], (transpose | [.[0][0], "geometric mean", "", null,
      (.[4], .[5] | geometric_mean), null, (.[7] | geometric_mean)])
   | .[:3] + (.[3:] | map(short)))
| @tsv
