"""Writes the declared metrics in Prometheus's text format."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from truepage.metrics import declared  # noqa: F401 - Importing it fills `DECLARED`.
from truepage.metrics.instruments import DECLARED, Counter, Histogram, Instrument

PREFIX = "truepage_"


class _Declared(Collector):
    def collect(self) -> Iterator[Metric]:
        for instrument in DECLARED.values():
            yield _histogram(instrument) if isinstance(instrument, Histogram) else _plain(instrument)


def _plain(instrument: Instrument) -> Metric:
    kind = CounterMetricFamily if isinstance(instrument, Counter) else GaugeMetricFamily
    family = kind(PREFIX + instrument.name, instrument.meaning, labels=instrument.labels)
    for labels, value in instrument.values.items():
        family.add_metric(labels, value)
    return family


def _histogram(histogram: Histogram) -> Metric:
    family = HistogramMetricFamily(PREFIX + histogram.name, histogram.meaning, labels=histogram.labels)
    for labels in sorted({labels[:-1] for labels in histogram.values}):
        counts = accumulate(histogram.values.get((*labels, bucket), 0) for bucket in histogram.buckets)
        family.add_metric(labels, list(zip(histogram.buckets, counts, strict=True)), histogram.values[*labels, "sum"])
    return family


def exposition() -> bytes:
    return generate_latest(_Declared())
