import pytest

from pipeline._report.report import Section


@pytest.fixture(scope="module", autouse=True)
def no_figures():
    """Laying them out takes most of a small run's time, and the report has tests of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Section, "figure", lambda section, *_, **__: section)
        yield
