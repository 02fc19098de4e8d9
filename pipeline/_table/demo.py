"""The table of --demo, which ships with scikit-learn."""

from pathlib import Path

from pipeline._table.arguments import Arguments

NOTICE = (
    "A demonstration on scikit-learn's diabetes table: 442 patients, and a measure of how far the "
    "disease had progressed a year later. The run folder holds the table, as diabetes.csv."
)
_NAMES = {
    "bp": "blood_pressure",
    "s1": "cholesterol",
    "s2": "ldl",
    "s3": "hdl",
    "s4": "cholesterol_to_hdl",
    "s5": "log_triglycerides",
    "s6": "glucose",
    "target": "progression",
}


def write(arguments: Arguments, folder: Path) -> Arguments:
    """Writes the table into the run, and returns the arguments that name it."""
    from sklearn.datasets import load_diabetes

    path = folder / "diabetes.csv"
    load_diabetes(as_frame=True, scaled=False).frame.rename(columns=_NAMES).to_csv(
        path, index=False
    )
    return arguments.model_copy(update={"data": path, "target": arguments.target or "progression"})
