# conda env create -f environment.yml && conda activate nbkit
name: nbkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - aiohttp>=3.12
  - charset-normalizer
  - cloudpickle
  - dask
  - dill
  - filelock
  - fsspec
  - ipyparallel>=9.2
  - ipywidgets>=8.1
  - joblib
  - jupyterlab>=4.4
  - lightgbm>=4.6
  - lime
  - markupsafe
  - matplotlib-base
  - mpi4py
  - mpich
  - narwhals>=2
  - numpy>=2
  - optuna>=4.5
  - pandas>=3
  - psutil
  - pyarrow
  - scikit-learn>=1.9
  - scipy
  - skops
  - threadpoolctl
  - tqdm
  - xgboost>=3.2
  - pip
  - pip:  # nbkit itself, and a recent python-calamine
      - --editable .
