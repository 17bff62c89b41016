"""Works out whose arithmetic wrote some G.726."""

import numpy as np

from adpcm_nn import g726
from adpcm_nn.codecs.g726.loop import DIALECTS
from adpcm_nn.files.g726.probe import EXAMINED_BYTES
from adpcm_nn.files.g726.spectra import CLEAR_LEAD, spectra_of, standard_errors

# Dialects differ subtly, and less than a second can point to the wrong one.
FEWEST_DIALECT_CODES = 8000


def likeliest_dialect(data: bytes, bits: int, packing: str, presumed: str) -> str:
    """`presumed`, unless another dialect clearly decodes the data with less noise.

    A decoder that does not match the encoder adds noise, which fills the spectrum's valleys.
    """
    data = data[:EXAMINED_BYTES]
    if 8 * len(data) < FEWEST_DIALECT_CODES * bits:
        return presumed
    spectra = {
        dialect: np.log(spectra_of(g726.decode(data, bits, packing, dialect=dialect)))
        for dialect in DIALECTS
    }
    leads = {
        dialect: standard_errors((spectra[presumed] - spectrum).clip(-0.5, 0.5).mean(axis=1))
        for dialect, spectrum in spectra.items()
    }
    better = [dialect for dialect, lead in leads.items() if lead > CLEAR_LEAD]
    return min(better, key=lambda dialect: spectra[dialect].mean(), default=presumed)
