"""The look that all of the command's plots share."""

import io

from matplotlib.figure import Figure


def finished_png(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.set_xlim(0, None)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    image = io.BytesIO()
    figure.savefig(image, format="png", metadata={"Software": None})
    return image.getvalue()
