"""Test inputs, as ffmpeg arguments."""

from tests.support.tools import ffmpeg

X264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p"


def numbered(rate, seconds, more=""):
    """Each frame carries its number as 16 bars, the lowest bit on the left."""
    bars = "geq=lum='16+219*mod(floor(N/pow(2,X)),2)':cb=128:cr=128,scale=320:180:flags=neighbor,setsar=1"
    return f'-f lavfi -i "color=black:s=16x2:r={rate}:d={seconds},format=yuv420p,{bars}{more}"'


def flashing(rate, seconds):
    """White for the first 100 ms of every second."""
    box = "drawbox=c=white:t=fill:enable='lt(mod(t+0.0001,1),0.1)'"
    return f'-f lavfi -i "color=black:s=320x180:r={rate}:d={seconds},{box}"'


def beeping(seconds, rate=48000):
    return f"-f lavfi -i \"aevalsrc='0.5*sin(2*PI*1000*t)*lt(mod(t,1),0.1)':s={rate}:d={seconds}\""


def tone(seconds, rate=48000, pitch=440):
    return f"-f lavfi -i sine=f={pitch}:r={rate}:d={seconds}"


def pattern(size="320x180", rate=30, seconds=2, more=""):
    return f'-f lavfi -i "testsrc2=s={size}:r={rate}:d={seconds}{more}"'


def maker(folder):
    def make(name, *arguments):
        ffmpeg(" ".join(arguments), folder / name, cwd=folder)
        return folder / name

    return make
