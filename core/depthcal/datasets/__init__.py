from depthcal.datasets.atlas import Atlas
def open_benchmark(name, folder=None):
    return Atlas()
