# conda env create -f environment.yml && conda activate nbkit
name: nbkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - aiohttp>=3.12
  - charset-normalizer>=3.4
  - cloudpickle>=3
  - dask>=2026.1.1
  - dill>=0.3.8
  - filelock>=3.16
  - fsspec>=2025.2
  - ipyparallel>=8.8
  - ipywidgets>=8.1
  - joblib>=1.4
  - jupyterlab>=4.4
  - lightgbm>=4.6
  - lime>=0.2.0.1
  - markupsafe>=3
  - matplotlib-base>=3.9
  - mpi4py
  - mpich
  - narwhals>=2.10.1
  - numpy>=2
  - optuna>=4.5
  - pandas>=2.2.2
  - psutil>=5.9.5
  - pyarrow>=18
  - scikit-learn>=1.6
  - scipy>=1.14
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - xgboost>=3.2
  - pip
  - pip:  # nbkit itself, and a recent skops and python-calamine
      - --editable .
