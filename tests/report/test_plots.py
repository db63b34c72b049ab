import numpy as np
import shapely
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import imread

from rxcore.geometry.grid import Grid
from rxcore.geometry.prisms import Buildings
from rxcore.radio.transmitter import Transmitter
from rxcore.report.plots import draw_map, map_figure

GRID = Grid(500_000, 4_000_100, 1, 100, 100)


def test_north_is_up_and_courtyards_stay_open():
    block = shapely.box(500_010, 4_000_010, 500_050, 4_000_045)
    yard = shapely.box(500_020, 4_000_020, 500_040, 4_000_035)
    buildings = Buildings(np.array([shapely.Polygon(block.exterior, [yard.exterior])]), np.ones(1))
    values = np.where(GRID.centres()[1] > 4_000_050, -60.0, -100.0)
    figure = map_figure(values, GRID, buildings, [], [], "")
    FigureCanvasAgg(figure).draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[::-1]

    def colour(east_m, north_m):
        column, row = figure.axes[0].transData.transform((500_000 + east_m, 4_000_000 + north_m))
        return tuple(pixels[int(row), int(column), :3])

    assert colour(80, 80) == (253, 231, 36)  # The strong end of the colour scale.
    assert colour(30, 27) == colour(80, 27) == (68, 1, 84)
    assert colour(15, 27) == (209, 209, 209)


def test_an_empty_map_and_names_that_look_like_formulas_are_drawn(tmp_path):
    mast = Transmitter("$^$", 500_050, 4_000_050, 10, 900)
    empty = np.full(GRID.shape, np.nan)
    draw_map(tmp_path / "map.png", empty, GRID, Buildings(), [mast], title=r"$\nothing$")
    assert imread(tmp_path / "map.png").std() > 0
