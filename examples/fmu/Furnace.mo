model Furnace "A furnace that the parts inside it cool. It is ready from 800 degrees, until it falls below 750."
  parameter Real power = 150 "The heater's limit, in kW";
  parameter Real capacity = 500 "The heat capacity, in kJ/K";
  input Real load(start = 0) "The number of parts inside";
  output Real temperature(start = 820, fixed = true) "In degrees Celsius";
  output Boolean is_ready(start = true, fixed = true);
equation
  capacity * der(temperature) = min(power, 10 * (860 - temperature)) - (0.1 + 0.04 * load) * (temperature - 20);
  when temperature < 750 then
    is_ready = false;
  elsewhen temperature > 800 then
    is_ready = true;
  end when;
end Furnace;
