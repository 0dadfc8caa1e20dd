"""The model families on which the search for starting values is tuned.

`python benchmarks/families.py` lists them. Ranges are in natural units; `generator` rescales each case.
"""

import math

from generator import (
    CENTRED,
    DECADES,
    DOSES,
    LOG_TIMES,
    OBSERVATIONS,
    TIMES,
    Axis,
    Family,
    area,
    by_name,
    edge,
    height,
    in_a_row,
    intercept,
    length,
    level,
    numbered,
    offset,
    phase,
    position,
    rate,
    scale,
    signed_height,
    slope,
)
from harness import print_table, script_parser

PEAKS = by_name(
    Family(
        "gaussian",
        "a*exp(-(x - mu)**2/(2*s**2)) + c",
        shifts=True,
        a=signed_height(),
        mu=position(0.15, 0.85),
        s=length(0.008, 0.15),
        c=level(),
    ),
    Family(
        "gaussian-area-on-slope",
        "A/(s*sqrt(2*pi))*exp(-0.5*((x - mu)/s)^2) + m*x + b",
        shifts=True,
        points=30,
        A=area(0.05, 0.3),
        s=length(0.015, 0.1),
        mu=position(0.2, 0.8),
        m=slope(),
        b=intercept("m"),
    ),
    Family(
        "lorentzian-dip",
        "I0*(1 - depth/(1 + (2*(x - x0)/fwhm)**2))",
        shifts=True,
        I0=height(),
        depth=scale(0.05, 0.9),
        x0=position(0.15, 0.85),
        fwhm=length(0.015, 0.25),
    ),
    Family(
        "lognormal-peak",
        "A/(x*s*sqrt(2*pi))*exp(-(log(x) - mu)**2/(2*s**2))",
        DECADES,
        A=area(0.5, 5),
        s=scale(0.15, 0.8),
        mu=offset(-0.3, 1.4, x=1, log_base=math.e),
    ),
    Family(
        "voigt",
        "A*voigt_profile(x - x0, sigma, gamma) + c",
        shifts=True,
        points=40,
        A=area(0.05, 0.3),
        x0=position(0.3, 0.7),
        sigma=length(0.015, 0.06),
        gamma=length(0.01, 0.06),
        c=level(),
    ),
    Family(
        "pseudo-voigt",
        "h*(eta/(1 + ((x - x0)/w)**2) + (1 - eta)*exp(-log(2)*((x - x0)/w)**2)) + bg",
        shifts=True,
        points=40,
        h=height(),
        eta=offset(0.15, 0.85),
        x0=position(0.25, 0.75),
        w=length(0.02, 0.1),
        bg=level(0, 1),
    ),
    Family(
        "exponentially-modified-gaussian",
        "A/(2*tau)*exp(s**2/(2*tau**2) - (x - mu)/tau)*erfc((s/tau - (x - mu)/s)/sqrt(2))",
        shifts=True,
        points=40,
        A=area(0.1, 0.5),
        tau=length(0.04, 0.2),
        s=length(0.015, 0.06),
        mu=position(0.2, 0.5),
    ),
    Family(
        "fano",
        "A*(q + 2*(x - E0)/G)**2/(1 + (2*(x - E0)/G)**2) + c",
        shifts=True,
        points=40,
        A=height(),
        q=scale(0.5, 4, either_sign=True),
        E0=position(0.3, 0.7),
        G=length(0.03, 0.2),
        c=level(),
    ),
    Family(
        "two-overlapping-gaussians",
        numbered("a#*exp(-(x - m#)**2/(2*s#**2))", 2) + " + c",
        shifts=True,
        points=40,
        **in_a_row(2, 0.35, 0.65, centre="m", a=height(0.3, 2), s=length(0.03, 0.08)),
        c=level(),
    ),
    Family(
        "three-lorentzians",
        numbered("A#/pi*g#/((x - x#)**2 + g#**2)", 3) + " + c",
        shifts=True,
        points=80,
        **in_a_row(3, 0.15, 0.85, centre="x", A=area(0.03, 0.2), g=length(0.01, 0.06)),
        c=level(),
    ),
    Family(
        "five-gaussians",
        numbered("h#*exp(-((x - p#)/w#)**2)", 5),
        shifts=True,
        points=120,
        **in_a_row(5, 0.08, 0.92, centre="p", h=height(0.3, 2), w=length(0.015, 0.07)),
    ),
    Family(
        "peak-on-decay",
        "B*exp(-x/tau) + h*exp(-4*log(2)*(x - x0)**2/fwhm**2)",
        points=50,
        B=height(1, 4),
        tau=length(0.15, 0.8),
        h=height(0.3, 1.5),
        x0=position(0.25, 0.8),
        fwhm=length(0.03, 0.15),
    ),
)

PERIODS = by_name(
    Family(
        "sine",
        "a*sin(w*x + phi) + c",
        OBSERVATIONS,
        shifts=True,
        points=60,
        a=height(),
        w=rate(6, 150),
        phi=phase(lambda p: p["w"]),
        c=level(),
    ),
    Family(
        "cosine-period-with-trend",
        "A*cos(2*pi*(x - t0)/P) + m*x + b",
        OBSERVATIONS,
        shifts=True,
        points=50,
        A=height(),
        t0=position(0, 0.2),
        P=length(0.05, 0.4),
        m=slope(-4, 4),
        b=intercept("m"),
    ),
    Family(
        "damped-cosine",
        "A*exp(-x/tau)*cos(2*pi*f*x + phi) + c",
        points=80,
        A=height(),
        tau=length(0.12, 1),
        f=rate(3, 25),
        phi=phase(),
        c=level(),
    ),
    Family(
        "beats",
        "a1*sin(2*pi*f1*x + p1) + a2*sin(2*pi*f2*x + p2)",
        points=90,
        a1=height(),
        f1=rate(15, 16.5),
        p1=phase(),
        a2=height(),
        f2=rate(17, 20),
        p2=phase(),
    ),
    Family(
        "two-harmonics",
        "c + a1*cos(w*x) + b1*sin(w*x) + a2*cos(2*w*x) + b2*sin(2*w*x)",
        OBSERVATIONS,
        points=70,
        c=level(),
        a1=signed_height(),
        w=rate(10, 90),
        b1=level(-1, 1),
        a2=signed_height(0.2, 1),
        b2=level(-1, 1),
    ),
    Family(
        "rabi",
        "A*sin(pi*x/T)**2*exp(-g*x) + c",
        points=60,
        A=height(),
        T=length(0.06, 0.4),
        g=rate(0.5, 3),
        c=level(0, 1),
    ),
    Family(
        "wave-packet",
        "A*exp(-((x - x0)/w)**2)*cos(k*(x - x0) + phi)",
        shifts=True,
        points=100,
        A=height(),
        x0=position(0.3, 0.7),
        w=length(0.08, 0.25),
        k=rate(40, 160),
        phi=phase(),
    ),
)

DECAYS = by_name(
    Family("decay", "a*exp(-k*x) + c", TIMES, a=signed_height(), k=rate(1.5, 30), c=level()),
    Family(
        "two-decays",
        "A1*exp(-x/tau1) + A2*exp(-x/tau2) + y0",
        TIMES,
        points=30,
        A1=height(),
        tau1=length(0.01, 0.06),
        A2=height(),
        tau2=length(0.15, 0.5),
        y0=level(0, 1),
    ),
    Family(
        "three-decays-log-rates",
        numbered("A#*exp(-exp(lk#)*x)", 3),
        LOG_TIMES,
        points=40,
        A1=height(),
        lk1=offset(4.5, 5.7, x=-1, log_base=math.e),
        A2=height(),
        lk2=offset(2.5, 3.7, x=-1, log_base=math.e),
        A3=height(),
        lk3=offset(0.3, 1.5, x=-1, log_base=math.e),
    ),
    Family(
        "stretched-exponential",
        "A*exp(-(x/tau)**beta) + c",
        TIMES,
        A=height(),
        tau=length(0.03, 0.3),
        beta=scale(0.4, 1.8),
        c=level(0, 1),
    ),
    Family(
        "oral-dose",
        "D*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))",
        TIMES,
        D=height(),
        ka=rate(12, 60),
        ke=rate(1.5, 6),
    ),
)

SIGMOIDS = by_name(
    Family(
        "logistic",
        "L/(1 + exp(-k*(x - x0))) + b",
        shifts=True,
        L=signed_height(),
        k=rate(8, 80),
        x0=position(0.25, 0.75),
        b=level(),
    ),
    Family(
        "four-parameter-logistic",
        "bottom + (top - bottom)/(1 + (ec50/x)^hill)",
        DOSES,
        bottom=level(0, 0.4),
        top=height(1, 2),
        ec50=length(0.03, 30),
        hill=scale(0.6, 3, either_sign=True),
    ),
    Family(
        "log-dose-response",
        "bottom + (top - bottom)/(1 + 10**((logIC50 - log10(x))*n))",
        DOSES,
        bottom=level(0, 0.4),
        top=height(1, 2),
        logIC50=offset(-1.5, 1.5, x=1, log_base=10),
        n=scale(-2.5, -0.6),
    ),
    Family("gompertz", "K*exp(-b*exp(-r*x))", K=height(), b=scale(3, 40), r=rate(5, 15)),
    Family(
        "richards",
        "K/(1 + nu*exp(-r*(x - tm)))**(1/nu)",
        shifts=True,
        points=30,
        K=height(),
        nu=scale(0.3, 3),
        r=rate(10, 30),
        tm=position(0.3, 0.6),
    ),
    Family(
        "erf-edge",
        "c + a/2*(1 + erf((x - x0)/(sqrt(2)*s)))",
        shifts=True,
        c=level(),
        a=signed_height(),
        x0=position(0.25, 0.75),
        s=length(0.015, 0.15),
    ),
)

SATURATIONS = by_name(
    Family("michaelis-menten", "Vmax*x/(Km + x)", TIMES, Vmax=height(), Km=length(0.02, 0.6)),
    Family(
        "substrate-inhibition",
        "Vmax*x/(Km + x*(1 + x/Ki))",
        TIMES,
        Vmax=height(),
        Km=length(0.02, 0.1),
        Ki=length(0.2, 1),
    ),
    Family(
        "rational",
        "(a0 + a1*x)/(1 + b1*x + b2*x**2)",
        points=30,
        a0=height(),
        a1=scale(3, 20, x=-1, y=1, either_sign=True),
        b1=rate(-4, -1),
        b2=scale(6, 30, x=-2),
    ),
)

LAWS = by_name(
    Family(
        "power-law",
        "a*x**b + c",
        DECADES,
        a=scale(0.5, 2, x=lambda p: -p["b"], y=1),
        b=scale(0.3, 2.5, either_sign=True),
        c=level(),
    ),
    Family("arrhenius", "A*exp(-Ea/(8.314*x))", Axis(1, 1.4), A=height(1e3, 1e9), Ea=length(60, 220)),
    Family(
        "planck",
        "A/(x**5*(exp(B/x) - 1))",
        Axis(0.2, 4, ("even", "random", "log")),
        A=scale(10, 1000, x=5, y=1),
        B=length(2, 8),
    ),
)

BREAKS = by_name(
    Family(
        "broken-line",
        "where(x < xb, y0 + k1*(x - xb), y0 + k2*(x - xb))",
        shifts=True,
        xb=position(0.2, 0.8),
        y0=level(),
        k1=slope(-1, 1),
        k2=scale(2, 6, x=-1, y=1, either_sign=True),
    ),
    Family(
        "step-on-drift",
        "b + m*x + h*heaviside(x - x0, 0.5)",
        shifts=True,
        points=30,
        b=intercept("m"),
        m=slope(),
        h=signed_height(),
        x0=edge(0.2, 0.8),
    ),
    Family(
        "delayed-rise",
        "y0 + A*(1 - exp(-maximum(x - t0, 0)/tau))",
        shifts=True,
        points=30,
        y0=level(),
        A=signed_height(),
        t0=position(0.1, 0.5),
        tau=length(0.05, 0.3),
    ),
)

SPECIAL_FUNCTIONS = by_name(
    Family(
        "single-slit",
        "I0*sinc((x - x0)/w)**2 + bg",
        CENTRED,
        shifts=True,
        points=60,
        I0=height(),
        x0=position(-0.3, 0.3),
        w=length(0.1, 0.4),
        bg=level(0, 0.5),
    ),
    Family(
        "damped-bessel",
        "A*j0(w*x)*exp(-lam*x) + c",
        points=70,
        A=height(),
        w=rate(12, 90),
        lam=rate(0.7, 4),
        c=level(),
    ),
    Family(
        "gamma-density",
        "N*exp((k - 1)*log(x) - x/theta - k*log(theta) - gammaln(k))",
        Axis(0.01, 1),
        N=area(0.2, 2),
        k=scale(1.8, 8),
        theta=length(0.03, 0.1),
    ),
)

TWO_PREDICTORS = by_name(
    Family(
        "competitive-inhibition",
        "Vmax*S/(Km*(1 + I/Ki) + S)",
        {"S": TIMES, "I": Axis(0, 1, ("shuffled",))},
        points=30,
        Vmax=height(),
        Km=length(0.03, 0.3),
        Ki=scale(0.08, 0.6, z=1),
    ),
    Family(
        "gaussian-spot",
        "A*exp(-(u - u0)**2/(2*su**2) - (v - v0)**2/(2*sv**2)) + c",
        {"u": Axis(0, 1), "v": Axis(0, 1, ("shuffled",))},
        shifts=True,
        points=120,
        A=height(),
        u0=position(0.3, 0.7),
        su=length(0.08, 0.2),
        v0=offset(0.3, 0.7, z=1),
        sv=scale(0.08, 0.2, z=1),
        c=level(),
    ),
)

FAMILIES = PEAKS | PERIODS | DECAYS | SIGMOIDS | SATURATIONS | LAWS | BREAKS | SPECIAL_FUNCTIONS | TWO_PREDICTORS


def generate(seeds, families=FAMILIES):
    """One case for each of the named families and each of the seeds."""
    return [family.case(seed) for family in families.values() for seed in seeds]


def main():
    script_parser(__doc__).parse_args()
    rows = [(name, len(family.parameters), f"`{family.formula}`") for name, family in FAMILIES.items()]
    print_table("Tuned families", ("Family", "Parameters", "Formula"), rows)


if __name__ == "__main__":
    main()
