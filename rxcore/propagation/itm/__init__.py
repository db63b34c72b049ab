"""The Irregular Terrain Model (Longley-Rice) from point to point, as in NTIA's version 1.4.

Sources, as they are cited:

- Algorithm: Hufford, "The ITS Irregular Terrain Model, version 1.2.2: the algorithm".
- ERL 79: Longley and Rice, ESSA Technical Report ERL 79-ITS 67 (1968).
- TN 101: Rice, Longley, Norton and Barsis, NBS Technical Note 101 (1967).
- Vogler: "Calculation of groundwave attenuation in the far diffraction region" (1964).
"""
