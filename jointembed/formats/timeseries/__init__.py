"""`import --timeseries`: each region's signal over time, as a correlation matrix.

| Module        | Its job                                                    |
|---------------|------------------------------------------------------------|
| `signals`     | Which axis is time, and the correlations of one scan       |
| `files`       | The scans in a NumPy, MATLAB or CIFTI file, and the reader |
| `text_tables` | The scan in a text file                                    |
"""
