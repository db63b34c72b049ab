"""Textbook propagation in plain numpy, which shares no code with the tracer.

Points have x, y and z on their last axis. Gains are linear.
"""

import itertools

import numpy as np
from scipy import constants, special


def db(gain):
    return 10 * np.log10(np.where(gain > 0, gain, np.nan))


def length(vector):
    return np.linalg.norm(vector, axis=-1)


def wavelength_m(mhz):
    return constants.c / (mhz * 1e6)


def friis(length_m, mhz):
    return (wavelength_m(mhz) / (4 * np.pi * length_m)) ** 2


# At sea level with 7.5 g/m^3 of water vapour, by the line-by-line method of ITU-R P.676-12, as
# the package ITU-Rpy computes it.
AIR_DB_PER_KM = {100: 0.0002, 900: 0.0051, 2400: 0.0072, 22_200: 0.1917, 40_000: 0.1311}


def free_space_db(length_m, mhz):
    """Return Friis's gain, less the absorption by air."""
    return db(friis(length_m, mhz)) - AIR_DB_PER_KM[mhz] * length_m / 1000


def medium(permittivity, siemens_per_m, mhz):
    return permittivity - 1j * siemens_per_m / (2e6 * np.pi * mhz * constants.epsilon_0)


def reflectance(permittivity, cosine, in_plane):
    """Return Fresnel's reflected power, by way of Snell's law."""
    index = np.sqrt(permittivity)
    refracted = np.sqrt(1 - (1 - cosine**2) / permittivity)
    a, b = (index * cosine, refracted) if in_plane else (cosine, index * refracted)
    return abs((a - b) / (a + b)) ** 2


def knife_edge(source, edge, points, mhz):
    """Return the Fresnel integral's share of free space, and its parameter, in one plane."""
    near, far = length((edge - source)[..., :2]), length((points - edge)[..., :2])
    above = edge[..., 2] - (source[2] * far + points[..., 2] * near) / (near + far)
    nu = above * np.sqrt(2 / wavelength_m(mhz) * (1 / near + 1 / far))
    sine, cosine = special.fresnel(nu)
    return ((0.5 - cosine) ** 2 + (0.5 - sine) ** 2) / 2, nu


def keller(source, points, origin, face, normal, mhz, hard):
    """Return the gain round an endless, perfectly conducting right-angled wedge.

    The edge passes through `origin`. Angles start on `face` and turn towards its `normal`. The
    second result is the angle to the nearest shadow or reflection boundary, where it fails, or to
    a face, where a soft wedge's field vanishes.
    """

    def cylindrical(point):
        offset = np.asarray(point) - origin
        u, v = offset @ face, offset @ normal
        return np.hypot(u, v), np.arctan2(v, u) % (2 * np.pi), offset @ np.cross(face, normal)

    (r0, phi0, z0), (r1, phi1, z1), n = cylindrical(source), cylindrical(points), 1.5
    sin_beta = (r0 + r1) / np.hypot(r0 + r1, z1 - z0)
    s0, s1 = r0 / sin_beta, r1 / sin_beta
    minus, plus = (1 / (np.cos(np.pi / n) - np.cos(a / n)) for a in (phi1 - phi0, phi1 + phi0))
    d = np.sin(np.pi / n) / n * (minus + plus if hard else minus - plus) / sin_beta
    d2 = d**2 * wavelength_m(mhz) / (4 * np.pi**2)
    boundaries = [abs(phi1 - phi0) - np.pi, phi1 + phi0 - np.pi, phi1 + phi0 - 2 * np.pi]
    boundaries += [] if hard else [phi1, n * np.pi - phi1]
    return friis(s0, mhz) * d2 * s0 / (s1 * (s0 + s1)), np.min(np.abs(boundaries), axis=0)


def _crossing(wall, start, end):
    """Return where segments meet a wall's plane, and whether that is on the wall."""
    corner, along, normal, width, height = wall
    with np.errstate(divide="ignore", invalid="ignore"):
        share = ((corner - start) @ normal) / ((end - start) @ normal)
        point = start + share[..., None] * (end - start)
        aside = (point - corner) @ along
    within = (aside >= 0) & (aside <= width) & (point[..., 2] <= height)
    return point, (share > 1e-9) & (share < 1 - 1e-9) & within


def images(environment, source, points, mhz, bounces, wall_medium=None, pattern=None):
    """Sum the powers of all specular paths among detached prisms on level ground.

    Every sequence of faces is tried, in three dimensions. `pattern` takes unit vectors.
    """
    walls = []
    for shape, height in zip(
        environment.buildings.footprints, environment.buildings.height_m, strict=True
    ):
        for a, b in itertools.pairwise(np.pad(shape.exterior.coords, ((0, 0), (0, 1)))):
            along = (b - a) / length(b - a)
            walls.append((a, along, np.cross(along, [0, 0, 1]), length(b - a), height))
    earth = (np.zeros(3), None, np.array([0.0, 0, 1]))
    wall_medium, flat = wall_medium or medium(6, 0.02, mhz), points.reshape(-1, 3)
    total = np.zeros(len(flat))
    for order in range(bounces + 1):
        for faces in itertools.product([earth, *walls], repeat=order):
            if any(a is b for a, b in itertools.pairwise(faces)):
                continue
            mirrors = [np.asarray(source, float)]
            for corner, _, normal, *_ in faces:
                mirrors.append(mirrors[-1] - 2 * ((mirrors[-1] - corner) @ normal) * normal)
            alive, path, gain = np.arange(len(flat)), [flat], friis(length(flat - mirrors[-1]), mhz)
            for face, mirror in zip(faces[::-1], mirrors[:0:-1], strict=True):
                leg = mirror - path[-1]
                if face is earth:
                    point = path[-1] - leg * (path[-1][:, 2:] / leg[:, 2:])
                    meets = np.full(len(leg), mirror[2] < 0)
                else:
                    point, meets = _crossing(face, path[-1], mirror)
                    meets &= point[:, 2] >= 0
                surface = medium(10, 0.01, mhz) if face is earth else wall_medium
                gain = gain * reflectance(surface, abs(leg @ face[2]) / length(leg), face is earth)
                alive, gain, path = alive[meets], gain[meets], [p[meets] for p in (*path, point)]
            if not len(alive):
                continue
            for (end, start), wall in itertools.product(
                itertools.pairwise([*path, mirrors[0]]), walls
            ):
                gain = gain * ~_crossing(wall, start, end)[1]
            leaving = path[-1] - mirrors[0]
            total[alive] += gain * (pattern(leaving / length(leaving)[:, None]) if pattern else 1)
    return total.reshape(points.shape[:-1])
