name: napari-levar
display_name: LevAR
categories: [Image Processing, Segmentation, IO]
contributions:
  commands:
    - id: napari-levar.detect
      title: Detect anomalies
      python_name: napari_levar.docks.detect.detect_dock:DetectWidget
    - id: napari-levar.tune
      title: Tune and review
      python_name: napari_levar.docks.tune.tune_dock:TuneWidget
    - id: napari-levar.model
      title: AR model
      python_name: napari_levar.docks.model.model_dock:ModelWidget
    - id: napari-levar.read
      title: Open a hyperspectral cube
      python_name: napari_levar.reader:get_reader
    - id: napari-levar.airfield
      title: Make the synthetic airfield
      python_name: napari_levar.reader:airfield
    - id: napari-levar.skin
      title: Make the synthetic skin
      python_name: napari_levar.reader:skin
    - id: napari-levar.skin_cube
      title: Make the synthetic skin cube
      python_name: napari_levar.reader:skin_cube
    - id: napari-levar.known_spectrum
      title: Make the airfield, with spectra to look for
      python_name: napari_levar.reader:known_spectrum
    - id: napari-levar.clean_scans
      title: Make a tray, and learn from clean ones
      python_name: napari_levar.reader:clean_scans
    - id: napari-levar.two_visits
      title: Make two visits of the synthetic skin
      python_name: napari_levar.reader:two_visits
  widgets:
    - command: napari-levar.detect
      display_name: Detect anomalies
    - command: napari-levar.tune
      display_name: Tune and review
    - command: napari-levar.model
      display_name: AR model
  readers:
    # TIFF, .npy, pictures and Zarr are left to napari. The Open button reads every format.
    - command: napari-levar.read
      accepts_directories: false
      filename_patterns:
        ["*.mat", "*.hdr", "*.img", "*.dat", "*.raw", "*.bil", "*.bip", "*.bsq",
         "*.h5", "*.hdf5", "*.he5", "*.hdf", "*.nc", "*.nc4", "*.heic", "*.heif", "*.vrt"]
  sample_data:
    - command: napari-levar.airfield
      key: airfield
      display_name: Airfield (synthetic)
    - command: napari-levar.skin
      key: skin
      display_name: Skin (synthetic)
    - command: napari-levar.skin_cube
      key: skin_cube
      display_name: Skin cube (synthetic)
    - command: napari-levar.known_spectrum
      key: known_spectrum
      display_name: A known spectrum (synthetic airfield)
    - command: napari-levar.clean_scans
      key: clean_scans
      display_name: What clean scans lack (synthetic tray)
    - command: napari-levar.two_visits
      key: two_visits
      display_name: What is new (synthetic skin)
