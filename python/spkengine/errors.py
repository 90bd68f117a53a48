"""Every error that input can cause. All are subclasses of `SpkEngineError`."""


class SpkEngineError(Exception):
    """The base of every error that a file, an argument, a store or a plugin can cause."""


class ArgumentError(SpkEngineError, ValueError):
    """An argument has a wrong type, shape or value."""


class ConfigError(SpkEngineError, ValueError):
    """A config file or a plugin's options are not valid."""


class TrialsError(SpkEngineError):
    """A trial list or a folder of speakers cannot be used to measure anything."""


class TranscriptError(SpkEngineError):
    """A transcript is missing, damaged, or in no format that is known."""


class AudioError(SpkEngineError):
    """Audio cannot be read, or is past a limit."""


class MicrophoneError(AudioError):
    """There is no PortAudio, no such microphone, or it cannot be used."""


class EnrollmentError(SpkEngineError):
    """A clip cannot be enrolled."""


class NoSpeechError(EnrollmentError):
    """Nobody speaks in the audio that was given to enrol."""


class WrongSpeakerError(EnrollmentError):
    """A clip would not pass as the person under whose name it was to be enrolled."""


class SeveralVoicesError(WrongSpeakerError):
    """A recording that was to be enrolled has more than one person in it."""


class VoiceprintError(SpkEngineError, ValueError):
    """A voiceprint is damaged, is not one, or was made by another model."""


class UnknownSpeakerError(SpkEngineError, LookupError):
    """A name was never enrolled."""


class StoreError(SpkEngineError):
    """A store is missing, damaged, foreign or cannot be written."""


class DamagedStoreError(StoreError):
    """Some of a store's bytes are not those that were written."""


class ModelError(SpkEngineError):
    """A model is missing, damaged, or was made for another backend or other options."""


class CalibrationError(SpkEngineError):
    """There is no calibration for the false-accept rate that was asked, or too little speech for one."""


class ClusterError(SpkEngineError):
    """A cluster cannot be reached, was lost, or has workers that cannot do the job."""


class PluginError(SpkEngineError):
    """A plugin is missing, cannot be loaded, or broke its contract."""
